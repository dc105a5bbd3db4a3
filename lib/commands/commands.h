/* The commands, in families. Each is a feature, with its own folder. */
#pragma once

#include "dispatch/dispatch.h"

extern const struct feature acl_feature;
extern const struct feature bitmap_feature;
extern const struct feature blocking_feature;
extern const struct feature connection_feature;
extern const struct feature debug_feature;
extern const struct feature eviction_feature;
extern const struct feature defrag_feature;
extern const struct feature expiry_feature;
extern const struct feature geo_feature;
extern const struct feature hash_feature;
extern const struct feature hotkeys_feature;
extern const struct feature hyperloglog_feature;
extern const struct feature key_feature;
extern const struct feature latency_feature;
extern const struct feature list_feature;
extern const struct feature monitor_feature;
extern const struct feature notify_feature;
extern const struct feature pubsub_feature;
extern const struct feature server_feature;
extern const struct feature set_feature;
extern const struct feature slowlog_feature;
extern const struct feature sort_feature;
extern const struct feature stream_feature;
extern const struct feature string_feature;
extern const struct feature tracking_feature;
extern const struct feature transaction_feature;
extern const struct feature zset_feature;
