# The entry points. CMake does the work; each target first installs the packages that it lacks.
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
DEMO = -i tests/fixtures/pt-demo/perf.data --symfs tests/fixtures/pt-demo/symfs
SERVER = -i tests/fixtures/pt-server/perf.data --symfs tests/fixtures/pt-server/symfs

.PHONY: all demo test bench lint fuzz install package clean everything
.NOTPARALLEL:

all:
	@scripts/install-packages build
	@test -f build/build.ninja || cmake --preset release -DUNSPOOL_TESTS=OFF
	cmake --build build --target unspool

demo: all
	build/unspool report $(DEMO)
	build/unspool calls handle_request $(SERVER)
	build/unspool flame $(DEMO) -o build/demo.html
	@echo "The flame graph is in build/demo.html: open it in a browser."

everything:
	@scripts/install-packages build test package
	@scripts/install-qemu-with-plugins
	cmake --preset release -DUNSPOOL_TESTS=ON
	cmake --build build

test: everything
	@scripts/install-conda-packages
	ctest --preset release -j $(JOBS)

bench: everything
	@scripts/install-packages bench
	@scripts/install-conda-packages
	bench/run $(BENCH)

lint: all
	@scripts/install-packages test lint
	scripts/lint

fuzz:
	@scripts/install-packages build test fuzz
	tests/fuzz/run

install: all
	@scripts/install-packages package
	cmake --build build --target unspool_shared unspool_static
	cmake --install build --prefix $(PREFIX)

package: all
	@scripts/install-packages package
	cmake --build build --target unspool_shared unspool_static
	cd build && cpack

clean:
	rm -rf build build-*
