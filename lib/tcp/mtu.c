/* Path MTU discovery (RFC 1191), and the fall-back for paths that send no ICMP (RFC 2923). */
#include "tcp/tcb.h"

/* A forged ICMP message can shrink packets this far and no further. */
#define MTU_MIN_BYTES 576
/* The first fall-back, which fits nearly every tunnel. No IPv6 path is narrower. */
#define MTU_SAFE_BYTES 1280
#define BLACK_HOLE_TIMEOUTS 2
/* A path may widen again, so the agreed size gets another try. */
#define MSS_RESTORE_NS (600 * NS_PER_S)

/* Returns whether segments became smaller. */
static bool lower_mtu(struct tcb *tcb, unsigned mtu)
{
	unsigned least = tcb->stream.peer.family == ADDRESS_IPV4 ? MTU_MIN_BYTES : MTU_SAFE_BYTES;
	unsigned mss = MAX(mtu, least) - flow_overhead_bytes(&tcb->stream.peer) -
		       (tcb->timestamps ? TIMESTAMPS_BYTES : 0);

	if (mss >= tcb->mss)
		return false;
	tcb->mss = mss;
	tcb_set_deadline(tcb, &tcb->mss_restore_ns, MSS_RESTORE_NS);
	return true;
}

void tcb_suspect_black_hole(struct tcb *tcb)
{
	unsigned mtu = tcb->unanswered < 2 * BLACK_HOLE_TIMEOUTS ? MTU_SAFE_BYTES : MTU_MIN_BYTES;
	unsigned headers = flow_overhead_bytes(&tcb->stream.peer) + TIMESTAMPS_BYTES;

	if (tcb->unanswered >= BLACK_HOLE_TIMEOUTS && tcb_outstanding(tcb) + headers > mtu &&
	    lower_mtu(tcb, mtu))
		COUNT(tcb->tcp, mtu_black_holes);
}

bool tcp_too_big(struct tcp *tcp, const struct tcp_segment *quoted, unsigned mtu)
{
	struct flow reversed = flow_of_segment(quoted);
	struct tcb *tcb = flows_find(&tcp->flows, &(struct flow){ reversed.peer, reversed.local });
	uint32_t seq = load_be32((const uint8_t *)quoted->bytes + 4);

	/* RFC 5927 section 4.1: a stranger would have to guess what is in flight. */
	if (!tcb || tcb_is_opening(tcb) || seq - tcb->snd_una >= tcb_outstanding(tcb)) {
		DROP(tcp, unmatched_too_big);
		return false;
	}
	if (lower_mtu(tcb, mtu)) {
		COUNT(tcp, mtu_reductions);
		scoreboard_lose(&tcb->board, tcb_outstanding_range(tcb), RUN_IN_FLIGHT);
		tcb_schedule(tcb);
	}
	return true;
}
