/* Judges the machine from /sys, /proc and /dev, for `--check`. It changes nothing there. */
#pragma once

#include "stream/lcores.h"

struct host {
	const char *root; /* "" for this machine, or a folder that stands for its / */
	struct buffer report;
	unsigned failures, warnings;
};

enum finding {
	FINDING_OK,
	FINDING_WARNING, /* the node runs, but worse than it could */
	FINDING_FAILURE,
};

/* Adds a finding to the report, and under it what to do about it. */
void host_found(struct host *host, enum finding finding, const char *topic, const char *format, ...)
	PRINTF_LIKE(4);
void host_fix(struct host *host, const char *format, ...) PRINTF_LIKE(2);

/*
 * If we are root and a system account owns the file, goes on as that account. It is the one that
 * will run the node, and it could have written `dpdk-eal-args` that load a library.
 */
void host_become_service_user(struct host *host, const char *path);

enum nic_access {
	NIC_UNUSABLE,
	NIC_VFIO,     /* behind the IOMMU, and free for us to try */
	NIC_IN_USE,   /* behind the IOMMU, and open in another process */
	NIC_PHYSICAL, /* with no IOMMU, so it needs physical addresses */
	NIC_SHARED,   /* through the kernel's driver */
};

struct nic {
	const char *address; /* on the PCI bus; NULL for a kernel interface */
	int numa_node;	     /* negative if unknown */
	enum nic_access access;
};

/* `address` is in full, as in 0000:3b:00.0, and must outlive the result. */
struct nic host_check_nic(struct host *host, const char *address);
/* The interface under af_xdp, of which the node would read the first `queues` queues. */
struct nic host_check_xdp(struct host *host, const char *interface, unsigned queues,
			  unsigned lcores);
/* `nic` may be NULL. */
void host_check_lcores(struct host *host, const struct lcores *lcores, const struct nic *nic);
void host_check_huge_pages(struct host *host, const struct lcores *lcores, const struct nic *nic,
			   size_t heap_bytes);

struct host_needs {
	size_t value_bytes, locked_bytes;
	unsigned files, backlog;
};

void host_check_limits(struct host *host, const struct host_needs *needs);
