/* Turns INFO's text into metrics, so that a counter is declared once for both. */
#pragma once

#include "metrics/page.h"

void metrics_translate(struct page *page, struct span info);
