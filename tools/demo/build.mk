DEMO_OBJECTS := $(call loop_objects,plain,$(wildcard tools/demo/*.c))

# So that each callback is on the stacks that the demo is for.
$(DEMO_OBJECTS): LOOP_CFLAGS += -fno-optimize-sibling-calls

build/loop-demo: $(DEMO_OBJECTS) build/libloop.a
build/tests/loop-demo-poll: $(DEMO_OBJECTS) build/tests/libloop-poll.a
build/loop-demo build/tests/loop-demo-poll:
	$(CC) $(LOOP_LDFLAGS) -o $@ $^

build/tests/loop-demo-shared: $(DEMO_OBJECTS) build/libloop.so
	@mkdir -p $(@D)
	$(CC) $(LOOP_LDFLAGS) -o $@ $(DEMO_OBJECTS) -Lbuild -lloop '-Wl,-rpath,$$ORIGIN/..'

PROGRAMS += build/loop-demo
TEST_PROGRAMS += build/tests/loop-demo-shared build/tests/loop-demo-poll
