# The library, its public headers and the command line, for find_package and pkg-config.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fusejit)
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(fusejit-cli PROPERTIES INSTALL_RPATH $ORIGIN/${lib_from_bin})

install(TARGETS fusejit EXPORT fusejit FILE_SET HEADERS)
install(TARGETS fusejit-cli)
install(EXPORT fusejit NAMESPACE fusejit:: FILE fusejitConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(fusejitConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/fusejitConfigVersion.cmake DESTINATION ${package_folder})

# Relative to the file itself, so that the prefix may be chosen at installing, and moved after.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/fusejit.pc.in fusejit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fusejit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
