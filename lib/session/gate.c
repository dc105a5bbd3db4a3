#include "session/gate.h"

struct gate_hold {
	uint64_t position, offset;
};

void gate_hold(struct gate *gate, uint64_t position, uint64_t offset)
{
	const struct gate_hold *holds = (const struct gate_hold *)gate->holds.data;
	size_t count = gate->holds.len / sizeof(*holds);

	/* An earlier reply may learn what it needs only after later ones have. */
	for (; count && holds[count - 1].position >= position; count--) {
		offset = MAX(offset, holds[count - 1].offset);
		gate->holds.len -= sizeof(*holds);
	}
	/* Replies leave in order, so a later one that needs less is already held. */
	if (count == 0 || offset > holds[count - 1].offset)
		*(struct gate_hold *)buffer_extend(&gate->holds, sizeof(*holds)) =
			(struct gate_hold){ position, offset };
}

uint64_t gate_release(struct gate *gate, uint64_t safe, uint64_t end)
{
	const struct gate_hold *holds = (const struct gate_hold *)gate->holds.data;
	size_t count = gate->holds.len / sizeof(*holds), passed = 0;

	while (passed < count && holds[passed].offset <= safe)
		passed++;
	if (passed < count)
		end = holds[passed].position;
	if (passed)
		buffer_drop(&gate->holds, passed * sizeof(*holds));
	return end;
}

void gate_free(struct gate *gate)
{
	buffer_free(&gate->holds);
}
