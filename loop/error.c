/* SPDX-License-Identifier: MIT */
#include <string.h>

#include "internal.h"

const char *loop_strerror(int status)
{
    return status == LOOP_EOF ? "End of stream" : strerror(-status);
}
