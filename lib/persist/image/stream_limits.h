/* Apart from the other types' limits, as the stream commands' header and the sets' do not mix. */
#pragma once

#include "dispatch/dispatch.h"
#include "types/stream/xstream.h"

void image_stream_limits(const struct call *call, struct xstream_limits *limits,
			 struct xstream_window *window);
