# The extension, on CPython's stable ABI. The build tree holds an importable package in python/.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c
                        "import sysconfig; print(sysconfig.get_config_var('Py_GIL_DISABLED') or 0)"
                OUTPUT_VARIABLE free_threaded OUTPUT_STRIP_TRAILING_WHITESPACE)
if(free_threaded)
  message(FATAL_ERROR "patchkern does not support free-threaded Python: its extension uses the "
                      "stable ABI of the ordinary build, and relies on the GIL to guard its objects. "
                      "Use an ordinary build of Python. Convolutions release the GIL there, so "
                      "threads still run them in parallel.")
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

set(package_dir ${PROJECT_BINARY_DIR}/python/patchkern)
file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(patchkern_python MODULE ${sources} ../cache.c)
target_include_directories(patchkern_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(patchkern_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(patchkern_python PRIVATE patchkern_static Python::Module Python::NumPy)
target_link_options(patchkern_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(patchkern_python PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
                      C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY $<1:${package_dir}>)

file(MAKE_DIRECTORY ${package_dir})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/patchkern patchkern/*.py
     patchkern/torch)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/patchkern/${module} ${package_dir}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS patchkern_python DESTINATION patchkern COMPONENT python)
endif()
