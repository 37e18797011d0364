#pragma once

#include "formats/schema.h"

namespace headroom::cluster {

// Keys `cluster.*`.
struct ClusterConfig {
  double timeout_seconds = 300;
  double end_margin_seconds = 60;

  // How long a rank must be slow to be reported.
  double straggler_seconds() const { return timeout_seconds > 0 ? timeout_seconds / 5 : 60; }

  void declare_timeout(Schema& schema) {
    schema.add("cluster.timeout_seconds", timeout_seconds, {0, 1e7},
               "How long a rank may make no progress; 0 is for ever");
  }
  void declare(Schema& schema) {
    declare_timeout(schema);
    schema.add("cluster.end_margin_seconds", end_margin_seconds, {0, 1e7},
               "Time to spare, beyond a step and a save, when a run stops for its job's end");
  }
};

}  // namespace headroom::cluster
