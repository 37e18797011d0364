# `cmake --install`, and the archive and the .deb that `cpack` makes of it.

# The program finds these beside itself in a build folder, and in ../share/headroom once installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
foreach(folder configs slurm)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/share/${folder} SYMBOLIC)
  install(DIRECTORY ${folder} DESTINATION ${CMAKE_INSTALL_DATADIR}/headroom USE_SOURCE_PERMISSIONS)
endforeach()

# Libraries from modules or from conda are found where they were at the build. A conda environment
# in the checkout must be named: CMake leaves out what lies in the project.
set_target_properties(headroom PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
string(FIND "${fmt_DIR}" "${PROJECT_SOURCE_DIR}/" at)
if(at EQUAL 0)
  get_filename_component(libraries ${fmt_DIR}/../.. ABSOLUTE)
  set_property(TARGET headroom APPEND PROPERTY INSTALL_RPATH ${libraries})
endif()
install(TARGETS headroom)
install(PROGRAMS launch/ranks TYPE BIN RENAME headroom-ranks)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS AND NOT at EQUAL 0)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Trains speech-recognition models on clusters")
set(CPACK_PACKAGE_DESCRIPTION "headroom plans a step's memory before it uses it, recovers from faults on
single ranks, and gets through Slurm's time limits unattended.")
set(CPACK_PACKAGE_VENDOR "The headroom project")
if(NOT CPACK_PACKAGE_CONTACT)
  set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
endif()
set(CPACK_PACKAGE_FILE_NAME headroom-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin, openssh-client") # Open MPI 4 needs ssh even alone.
include(CPack)
