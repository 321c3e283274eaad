# find_package(setitem) gives setitem::setitem, the shared library, and setitem::static.
if(NOT TARGET setitem::setitem)
  get_filename_component(_setitem_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(setitem::setitem SHARED IMPORTED)
  set_target_properties(setitem::setitem PROPERTIES
    IMPORTED_LOCATION "${_setitem_prefix}/lib/@SONAME@"
    IMPORTED_SONAME "@SONAME@"
    INTERFACE_INCLUDE_DIRECTORIES "${_setitem_prefix}/include")
  add_library(setitem::static STATIC IMPORTED)
  set_target_properties(setitem::static PROPERTIES
    IMPORTED_LOCATION "${_setitem_prefix}/lib/libsetitem.a"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m"
    INTERFACE_INCLUDE_DIRECTORIES "${_setitem_prefix}/include")
  unset(_setitem_prefix)
endif()
