/* How loops that follow indices are unrolled. */
#pragma once

/* A cautious CPU holds each load until all earlier stores have their addresses. So loops whose stores go where a load
 * says make so many of those loads at once. */
#define AT_ONCE 8
