// SPDX-License-Identifier: MIT
/* Linked only into the static build. */
#include <nss.h>

/* Any other source of users would load the host's C library into a program that has its own. */
static void __attribute__((constructor)) look_users_up_in_files(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}
