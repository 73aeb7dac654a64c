# Each part keeps its rules in its own build.mk and adds to these lists.
PROGRAMS :=      # what plain `make` builds
TEST_PROGRAMS := # what the tests need besides
UNIT_TESTS :=    # cmocka programs, which `make test` runs

PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
BASE_CFLAGS = -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -MMD -MP $(CPPFLAGS) $(CFLAGS)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all clean

-include loop/build.mk
include bpf/build.mk
include src/build.mk

dependencies:

all: $(PROGRAMS)

clean:
	rm -rf build

-include $(shell find build -name '*.d' -not -path 'build/deps/*' 2>/dev/null)
