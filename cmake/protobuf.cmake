# The library headroom_protobuf: protobuf-c's code for the messages in src/formats/protobuf.
# Google's C++ library cannot be used, because SentencePiece exports its own copy of those symbols.
cmake_path(SET schema_folder NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../src/formats/protobuf)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/protobuf)
file(MAKE_DIRECTORY ${generated})
file(GLOB schemas CONFIGURE_DEPENDS ${schema_folder}/*.proto)

add_library(headroom_protobuf STATIC)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  add_custom_command(OUTPUT ${generated}/${name}.pb-c.c ${generated}/${name}.pb-c.h
    COMMAND ${PROTOC_C} --proto_path=${schema_folder} --c_out=${generated} ${schema}
    DEPENDS ${schema} VERBATIM)
  target_sources(headroom_protobuf PRIVATE ${generated}/${name}.pb-c.c)
endforeach()
target_include_directories(headroom_protobuf SYSTEM PUBLIC ${generated})
target_link_libraries(headroom_protobuf PUBLIC PkgConfig::protobuf_c)
