/* SPDX-License-Identifier: MIT */
#ifndef VIEW_PRINTABLE_H
#define VIEW_PRINTABLE_H

/* Returns valid UTF-8 with each control character or stray byte as \xNN. The caller frees it. */
char *printable(const char *text);

#endif
