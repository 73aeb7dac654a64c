# The unit tests are built for each backend, and under the sanitizers, which test_unit.py runs.
LOOP_UNIT_SOURCES := $(wildcard tests/loop/unit/*.c)
LOOP_WRAPPED := malloc calloc reallocarray strdup pthread_create epoll_ctl epoll_pwait poll \
	loop__probe_journal
LOOP_SANITIZE_asan := -fsanitize=address,undefined -fno-sanitize-recover=all -O1
LOOP_SANITIZE_tsan := -fsanitize=thread -O1

$(eval $(call loop_variant,asan,$(LOOP_SANITIZE_asan)))
$(eval $(call loop_variant,tsan,$(LOOP_SANITIZE_tsan)))

# $(call loop_unit_tests,NAME,VARIANT,BACKEND)
define loop_unit_tests
build/tests/$(1): $(call loop_objects,$(2),$(LOOP_UNIT_SOURCES)) $(call loop_library,$(2),$(3))
	@mkdir -p $$(@D)
	$$(CC) $$(LOOP_LDFLAGS) $(LOOP_SANITIZE_$(2)) $(LOOP_WRAPPED:%=-Wl,--wrap=%) -o $$@ $$^ -lcmocka
TEST_PROGRAMS += build/tests/$(1)
endef
$(eval $(call loop_unit_tests,loop-unit,plain,epoll))
$(eval $(call loop_unit_tests,loop-unit-poll,plain,poll))
$(eval $(call loop_unit_tests,loop-unit-asan,asan,epoll))
$(eval $(call loop_unit_tests,loop-unit-poll-asan,asan,poll))
$(eval $(call loop_unit_tests,loop-unit-tsan,tsan,epoll))

UNIT_TESTS += build/tests/loop-unit build/tests/loop-unit-poll

build/tests/loop-vs-libuv: $(call loop_objects,libuv,$(wildcard tests/loop/libuv/*.c)) \
		$(call loop_objects,plain,tests/loop/libuv/program.c) build/libloop.a
	@mkdir -p $(@D)
	$(CC) $(LOOP_LDFLAGS) -o $@ $^ $(LIBUV_LIBS)

TEST_PROGRAMS += $(if $(HAVE_LIBUV),build/tests/loop-vs-libuv)
