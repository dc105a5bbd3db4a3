/* For the readers of files that people edit. */
#pragma once

#include "config/config.h"

/* Why the line cannot be text, or NULL. */
const char *config_line_fault(struct config_line line);
