/* Byte streams, whatever carries them, and the lcore threads that poll them. */
#pragma once

#include "stream/address.h"
#include "stream/driver.h"
#include "stream/lcores.h"
#include "stream/outbox.h"
#include "stream/poller.h"
