#pragma once

#include <memory>

#include "formats/pickle.h"
#include "formats/tensor_source.h"

namespace headroom::formats {

// What torch.save wrote: a zip archive or, before PyTorch 1.6, a row of pickles and the data.
class TorchFile {
 public:
  // Refuses a file that is foreign, damaged or truncated.
  explicit TorchFile(const io::ByteRange& file);

  // Whether a file that starts with these bytes could be one.
  static bool may_start_with(std::string_view head);

  const Pickle::Value& root() const { return pickle_->root(); }

  // The tensors of a state dictionary in this file, under the names that they have there. They are
  // read on demand, and may outlive this. Refuses a dictionary that holds anything else.
  std::unique_ptr<TensorSource> tensors(const Pickle::Value& dictionary) const;

 private:
  void open_zip(const io::ByteRange& file);
  void open_legacy(const io::ByteRange& file);

  std::string name_;
  std::unique_ptr<Pickle> pickle_;
  std::map<std::string, io::ByteRange> storages_;  // By key.
};

}  // namespace headroom::formats
