# shellcheck shell=bash
# What the other scripts share: installing packages, building, and Python environments.
# Everything here talks on stderr, so that stdout carries only results.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
# With these, checkouts in different folders share ccache's objects.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 CCACHE_COMPILERCHECK=content

say() { echo "clearhead: $*" >&2; }

# need "DEBIAN PACKAGES" "HOMEBREW FORMULAS"
need() {
  local package missing=() as_root=()
  if command -v apt-get >/dev/null; then
    local installed
    # shellcheck disable=SC2086
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' $1 2>/dev/null || true)
    for package in $1; do
      grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    if ((EUID != 0)); then
      command -v sudo >/dev/null || { say "as root, run: apt-get install ${missing[*]}"; exit 1; }
      as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq </dev/null >&2 || say "going on with the old package lists"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >&2
  elif command -v brew >/dev/null; then
    for package in $2; do
      [[ -e "$(brew --prefix)/opt/$package" ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    brew install "${missing[@]}" </dev/null >&2
  elif [[ ! -x "$root/build/clearhead" ]]; then
    say "found neither apt nor Homebrew; install your system's equivalents of: $1"
  fi
}

need_build_packages() {
  need "g++ cmake ninja-build pkg-config ca-certificates libfmt-dev nlohmann-json3-dev libcli11-dev
        libonig-dev libutf8proc-dev libcurl4-openssl-dev libssl-dev libboost-dev zlib1g-dev
        libfast-float-dev libzip-dev" \
       "cmake ninja pkgconf fmt nlohmann-json cli11 oniguruma utf8proc openssl@3 boost fast_float
        libzip"
}

need_test_packages() {
  need_build_packages
  need "libgtest-dev libgmock-dev librapidcheck-dev ccache mold" "googletest rapidcheck ccache"
}

configure() {
  mkdir -p "$root/build"
  cmake -S "$root" "$@" >"$root/build/configure.log" 2>&1 || {
    cat "$root/build/configure.log" >&2
    exit 1
  }
}

# Passes on the compiler's messages, and turns Ninja's own into a line of progress.
show_build() {
  local line
  while IFS= read -r line; do
    case $line in
      'ninja: Entering'* | 'ninja: no work'* | *'Re-checking globbed'*) ;;
      '['*']'*) if [[ -t 2 ]]; then printf 'building %s]\r' "${line%%]*}"; else echo "$line"; fi ;;
      *) echo "$line" ;;
    esac
  done
}

# build FOLDER [TARGET]: silent if there is nothing to do. Two scripts at once take turns.
build() {
  (
    if command -v flock >/dev/null; then flock 9; fi
    NINJA_STATUS='[%f/%t] ' ninja -C "$1" -j "$jobs" "${@:2}" | show_build >&2
  ) 9>"$1/.lock" </dev/null
}

# python_environment NAME REQUIREMENTS: sets $python to an interpreter that has them.
python_environment() {
  local folder="$root/build/$1"
  python="$folder/bin/python"
  cmp -s "$2" "$folder/${2##*/}" && return 0
  need "python3 python3-venv python3-dev" "python"
  say "installing the Python packages in ${2#"$root/"}"
  python3 -m venv "$folder"
  "$python" -m pip install --quiet --disable-pip-version-check -r "$2" >&2
  cp "$2" "$folder"
}

# conda_environment FOLDER PACKAGE...: for programs that Debian lacks, from conda-forge.
conda_environment() {
  local conda
  [[ -f "$1/packages" && $(<"$1/packages") == "${*:2}" ]] && return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    say "${*:2} come from conda-forge; install micromamba or conda first"
    exit 1
  }
  say "installing ${*:2}"
  rm -rf "$1"
  "$conda" create -y -q -p "$1" --override-channels -c conda-forge "${@:2}" </dev/null >&2
  echo "${*:2}" >"$1/packages"
}

# conda_toolchain NAME COMPILER PACKAGE...: CMake then builds with conda-forge's newest compiler and
# libraries, and with none of the system's. Sets $toolchain to their folder.
conda_toolchain() {
  [[ $OSTYPE == linux* ]] || { say "this script needs Linux"; exit 1; }
  toolchain=$root/build/toolchains/$1
  conda_environment "$toolchain" cmake ninja pkg-config binutils 'fmt>=12' fast_float nlohmann_json \
    cli11 libboost-headers libcurl openssl zlib oniguruma libutf8proc libzip python nanobind "${@:3}"
  export PATH=$toolchain/bin:$PATH CXX=$toolchain/bin/$2 CMAKE_PREFIX_PATH=$toolchain
  export PKG_CONFIG_LIBDIR=$toolchain/lib/pkgconfig
  unset PKG_CONFIG_PATH CXXFLAGS LDFLAGS
}

peers=${CLEARHEAD_PEERS:-$root/build/peers}

# pip_install ENVIRONMENT ARGUMENT...
pip_install() {
  "$peers/$1/bin/python" -m pip install --quiet --disable-pip-version-check \
    --root-user-action ignore "${@:2}" >&2
}

# install_pytorch BLAS BUILD. PyPI's PyTorch would bring gigabytes of CUDA with it.
install_pytorch() {
  [[ -f "$peers/$1/ready-2" ]] && return 0
  conda_environment "$peers/$1" python=3.12 pip "pytorch=*=$2*" "libblas=*=*$1"
  pip_install "$1" transformers peft
  touch "$peers/$1/ready-2"
}
