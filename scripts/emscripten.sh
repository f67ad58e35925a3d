# shellcheck shell=bash disable=SC2154
# Builds the engine as WebAssembly, in build/wasm. Source setup.sh first.

# Oniguruma, utf8proc and zlib are compiled for the browser from the distribution's sources. apt
# gets a list of its own for that, so the system's settings stay as they are.
fetch_sources() {
  local sources=$1 package options
  [[ -f $sources/ready ]] && return 0
  say "fetching the sources of Oniguruma, utf8proc and zlib"
  rm -rf "$sources"
  mkdir -p "$sources/apt/partial"
  [[ -n $(apt-get indextargets) ]] || { say "apt has no package lists; run apt-get update"; exit 1; }
  # shellcheck disable=SC2016
  apt-get indextargets --format '$(ORIGIN) deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' |
    sed -nE 's/^(Debian|Ubuntu) (deb-src \S+ [a-z]+ (main|universe))$/\2/p' |
    sort -u >"$sources/sources.list"
  options=(-qq -o "Dir::Etc::SourceList=$sources/sources.list" -o Dir::Etc::SourceParts=-
           -o "Dir::State::Lists=$sources/apt" -o "Dir::Cache=$sources/apt"
           -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" update >&2
  for package in libonig utf8proc zlib; do
    (cd "$sources" && apt-get "${options[@]}" source --download-only "$package" &&
      dpkg-source -q --no-check -x "$package"_*.dsc "$package") >&2
  done
  touch "$sources/ready"
}

# build_wasm TARGET...
build_wasm() {
  command -v apt-get >/dev/null || { say "building for the browser needs Debian or Ubuntu"; exit 1; }
  need_build_packages
  need "dpkg-dev python3" ""
  emscripten=$root/build/toolchains/emscripten
  conda_environment "$emscripten" emscripten=4.0
  fetch_sources "$root/build/sources"
  (
    export PATH=$emscripten/bin:$PATH CONDA_PREFIX=$emscripten
    configure -B "$root/build/wasm" -G Ninja ${CI:+-DCLEARHEAD_WERROR=ON} \
      --toolchain "$(em-config EMSCRIPTEN_ROOT)/cmake/Modules/Platform/Emscripten.cmake" \
      -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DSOURCES="$root/build/sources"
    build "$root/build/wasm" "$@"
  )
}
