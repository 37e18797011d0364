#pragma once

#include <memory>

#include "formats/pickle.h"
#include "formats/tensor_source.h"

namespace headroom::formats {

// A file that torch.save wrote: a zip archive or, before PyTorch 1.6, a sequence of pickles
// followed by the tensors' data.
class TorchFile {
 public:
  // Refuses a file that is of another format, damaged or truncated.
  explicit TorchFile(const io::ByteRange& file);

  // Whether a file that starts with these bytes could have come from torch.save.
  static bool may_start_with(std::string_view head);

  const Pickle::Value& root() const { return pickle_->root(); }

  // Returns the tensors of a state dictionary in this file, under their names in that dictionary.
  // They are read on demand, and may outlive the TorchFile. Refuses a dictionary that holds
  // anything but tensors.
  std::unique_ptr<TensorSource> tensors(const Pickle::Value& dictionary) const;

 private:
  void open_zip(const io::ByteRange& file);
  void open_legacy(const io::ByteRange& file);

  std::string name_;
  std::unique_ptr<Pickle> pickle_;
  std::map<std::string, io::ByteRange> storages_;  // By key.
};

}  // namespace headroom::formats
