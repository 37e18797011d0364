headroom_library(report PUBLIC headroom_plan PRIVATE headroom_checkpoint headroom_cluster headroom_decode)
headroom_embed(headroom_report report/page.h report::kStyle ${CMAKE_CURRENT_SOURCE_DIR}/page.css)
headroom_embed(headroom_report report/page.h report::kScript ${CMAKE_CURRENT_SOURCE_DIR}/page.js)
