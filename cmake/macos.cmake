# A toolchain for macOS with Zig's Clang, which needs no SDK. CMAKE_SYSTEM_PROCESSOR is aarch64 or
# x86_64, and PATCHKERN_ZIG is the path of `zig`.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PATCHKERN_ZIG CMAKE_SYSTEM_PROCESSOR)
set(CMAKE_C_COMPILER ${PATCHKERN_ZIG} cc -target ${CMAKE_SYSTEM_PROCESSOR}-macos)
find_program(CMAKE_AR llvm-ar REQUIRED)
find_program(CMAKE_RANLIB llvm-ranlib REQUIRED)
find_program(CMAKE_INSTALL_NAME_TOOL NAMES llvm-install-name-tool llvm-install-name-tool-14 REQUIRED)
