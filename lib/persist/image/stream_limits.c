#include "persist/image/stream_limits.h"

#include "commands/stream/family.h"

void image_stream_limits(const struct call *call, struct xstream_limits *limits,
			 struct xstream_window *window)
{
	*limits = xstream_settings(call)->limits;
	*window = xstream_default_window(call);
}
