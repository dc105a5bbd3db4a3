/* A NIC on the PCI bus: its driver, its IOMMU group and the files that DPDK opens for it. */
#include <fcntl.h>
#include <unistd.h>

#include "host/internal.h"

#define DEVICE "/sys/bus/pci/devices/%s"
#define CLASS_NETWORK 0x02
#define VENDOR_INTEL 0x8086
#define VENDOR_MELLANOX 0x15b3

static bool is_one_of(const char *word, const char *const *words)
{
	while (*words && strcmp(*words, word) != 0)
		words++;
	return *words != NULL;
}

static bool check_group_members(struct host *host, const char *address)
{
	static const char *const harmless[] = { "", "vfio-pci", "pci-stub", "pcieport", NULL };
	glob_t members = tree_glob(host, DEVICE "/iommu_group/devices/*", address);
	unsigned failures = host->failures;

	for (size_t i = 0; i < members.gl_pathc; i++) {
		const char *member = basename(members.gl_pathv[i]);
		struct text driver = tree_link(host, DEVICE "/driver", member);

		if (strcmp(member, address) == 0 || is_one_of(driver.chars, harmless))
			continue;
		host_found(host, FINDING_FAILURE, "IOMMU",
			   "%s shares its group with %s, which %s drives", address, member,
			   driver.chars);
		host_fix(host,
			 "move the card to another slot, or if that device is spare: "
			 "dpdk-devbind.py --unbind %s",
			 member);
	}
	globfree(&members);
	return host->failures == failures;
}

static bool check_iommu(struct host *host, const char *address)
{
	struct text group = tree_link(host, DEVICE "/iommu_group", address);

	if (!*group.chars) {
		host_found(host, FINDING_FAILURE, "IOMMU", "off");
		host_fix(host,
			 "enable VT-d or AMD-Vi in the firmware, add 'intel_iommu=on iommu=pt' "
			 "to GRUB_CMDLINE_LINUX in /etc/default/grub, then: update-grub; reboot");
		host_fix(host,
			 "on a virtual machine that has none: shrike-nic-setup --persist "
			 "--no-iommu DRIVER %s",
			 address);
		return false;
	}
	if (!check_group_members(host, address))
		return false;
	host_found(host, FINDING_OK, "IOMMU", "group %s", group.chars);
	return true;
}

/* The kernel lets one process at a time open a group. */
static enum nic_access try_group(struct host *host, const char *address)
{
	struct text group = tree_link(host, DEVICE "/iommu_group", address);
	struct text path = tree_path(host, "/dev/vfio/%s", group.chars);
	int fd = open(path.chars, O_RDWR | O_CLOEXEC);

	if (fd >= 0) {
		close(fd);
		return NIC_VFIO;
	}
	if (errno == EBUSY) {
		host_found(host, FINDING_WARNING, "NIC", "another process has it open");
		host_fix(host, "if that is not this node: fuser -v %s", path.chars);
		return NIC_IN_USE;
	}
	host_found(host, FINDING_FAILURE, "NIC", "cannot open %s: %s", path.chars, strerror(errno));
	host_fix(host, "run as root, or: shrike-nic-setup --user USER %s", address);
	return NIC_UNUSABLE;
}

static enum nic_access check_mellanox(struct host *host, const char *address, const char *driver)
{
	if (strcmp(driver, "mlx5_core") != 0) {
		host_found(host, FINDING_FAILURE, "driver",
			   "DPDK drives a Mellanox NIC through mlx5_core, which is not bound");
		host_fix(host, "dpdk-devbind.py --bind=mlx5_core %s", address);
		return NIC_UNUSABLE;
	}
	if (!tree_count(host, DEVICE "/infiniband_verbs/*", address)) {
		host_found(host, FINDING_FAILURE, "driver", "mlx5_ib and ib_uverbs are not loaded");
		host_fix(host, "shrike-nic-setup --persist %s", address);
		return NIC_UNUSABLE;
	}
	host_found(host, FINDING_OK, "driver", "%s is bound to mlx5_core", address);
	return NIC_SHARED;
}

static enum nic_access check_driver(struct host *host, const char *address)
{
	static const char *const unprotected[] = { "uio_pci_generic", "igb_uio", NULL };
	struct text driver = tree_link(host, DEVICE "/driver", address);
	struct text group_name = tree_line(host, DEVICE "/iommu_group/name", address);

	if (tree_number(host, DEVICE "/vendor", address) == VENDOR_MELLANOX)
		return check_mellanox(host, address, driver.chars);
	if (is_one_of(driver.chars, unprotected) || strcmp(group_name.chars, "vfio-noiommu") == 0) {
		host_found(host, FINDING_OK, "driver", "%s is bound to %s, with no IOMMU", address,
			   driver.chars);
		return NIC_PHYSICAL;
	}

	bool isolated = check_iommu(host, address), bound = strcmp(driver.chars, "vfio-pci") == 0;

	host_found(host, bound ? FINDING_OK : FINDING_FAILURE, "driver", "%s is bound to %s",
		   address, *driver.chars ? driver.chars : "nothing");
	if (!bound)
		host_fix(host, "shrike-nic-setup --persist %s", address);
	return isolated && bound ? try_group(host, address) : NIC_UNUSABLE;
}

static bool is_ice(const struct host *host, const char *address)
{
	static const long ranges[][2] = { { 0x0dbd, 0x0dbd }, { 0x0dcd, 0x0dcd },
					  { 0x124c, 0x124f }, { 0x151d, 0x151d },
					  { 0x1591, 0x159b }, { 0x1888, 0x1888 },
					  { 0x188a, 0x189a }, { 0x579c, 0x579f } };
	long model = tree_number(host, DEVICE "/device", address);

	for (size_t i = 0; i < COUNT_OF(ranges); i++)
		if (model >= ranges[i][0] && model <= ranges[i][1])
			return tree_number(host, DEVICE "/vendor", address) == VENDOR_INTEL;
	return false;
}

/* The driver does not start without the program for the NIC's packet parser. */
static void check_ice_package(struct host *host)
{
	if (tree_count(host, "/lib/firmware/{,updates/}intel/ice/ddp/ice{,-????????????????}.pkg*"))
		return;
	host_found(host, FINDING_FAILURE, "firmware",
		   "/lib/firmware/intel/ice/ddp/ice.pkg is missing");
	host_fix(host, "apt install firmware-misc-nonfree");
}

struct nic host_check_nic(struct host *host, const char *address)
{
	struct nic nic = { address, (int)tree_number(host, DEVICE "/numa_node", address) };

	if (tree_number(host, DEVICE "/class", address) >> 16 != CLASS_NETWORK) {
		host_found(host, FINDING_FAILURE, "NIC", "there is no network device at %s",
			   address);
		host_fix(host, "set dpdk-device to one that this lists: shrike-nic-setup");
		return nic;
	}
	nic.access = check_driver(host, address);
	if (is_ice(host, address))
		check_ice_package(host);
	return nic;
}
