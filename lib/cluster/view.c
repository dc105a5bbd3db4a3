#include "cluster/view.h"

struct cluster_view *cluster_view_create(unsigned node_count)
{
	struct cluster_view *view =
		mem_zalloc(sizeof(*view) + node_count * sizeof(struct view_node));

	memset(view->owners, 0xff, sizeof(view->owners));
	memset(view->migrating_to, 0xff, sizeof(view->migrating_to));
	memset(view->importing_from, 0xff, sizeof(view->importing_from));
	view->node_count = node_count;
	return view;
}
