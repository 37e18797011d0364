#include "data/store/shard.h"

#include <array>
#include <cstring>

#include "base/activity.h"
#include "base/checksum.h"
#include "base/error.h"
#include "data/store/store.h"
#include "io/names.h"

namespace headroom::data {
namespace {

using Type = Hdf5File::Type;

template <class Container>
int64_t bytes_of(const Container& items) {
  return std::ssize(items) * static_cast<int64_t>(sizeof items[0]);
}

uint64_t checksum_of(const StoredUtterance& utterance) {
  uint64_t sum = checksum(utterance.values.data(), bytes_of(utterance.values));
  sum = checksum(utterance.id.data(), utterance.id.size(), sum);
  sum = checksum(utterance.text.data(), utterance.text.size(), sum);
  return checksum(&utterance.length, sizeof utterance.length, sum);
}

[[noreturn]] void refuse_corrupt_shard(const fs::path& path, std::string_view symptom) {
  refuse("{}: this shard is corrupt: {}. {}", path.string(), symptom, kShardRemedy);
}

}  // namespace

uint64_t ShardIndex::checksum() const {
  return headroom::checksum(checksums.data(), bytes_of(checksums),
                            headroom::checksum(lengths.data(), bytes_of(lengths)));
}

ShardBuilder::ShardBuilder(const std::optional<FrontEndConfig>& front_end, int64_t expected_bytes)
    : front_end_(front_end), width_(front_end ? front_end->mel_bins : 1) {
  values_.reserve(expected_bytes / sizeof(float));  // Growing would hold two copies for a moment.
}

void ShardBuilder::add(const StoredUtterance& utterance) {
  index_.lengths.push_back(utterance.length);
  index_.checksums.push_back(checksum_of(utterance));
  values_.insert(values_.end(), utterance.values.begin(), utterance.values.end());
  offsets_.push_back(static_cast<int64_t>(values_.size() / width_));
  ids_ += utterance.id;
  id_offsets_.push_back(std::ssize(ids_));
  texts_ += utterance.text;
  text_offsets_.push_back(std::ssize(texts_));
  languages_ += utterance.language;
  language_offsets_.push_back(std::ssize(languages_));
  language_checksums_.push_back(checksum(utterance.language));
}

int64_t ShardBuilder::bytes() const {
  return bytes_of(values_) + bytes_of(ids_) + bytes_of(texts_) + 3 * bytes_of(offsets_) +
         bytes_of(index_.lengths) + bytes_of(index_.checksums);
}

void ShardBuilder::write_once(const fs::path& path) const {
  const size_t count = index_.lengths.size();
  Hdf5File file(path, Hdf5File::Mode::kCreate);
  file.write_attribute("format_version", std::to_string(kStoreVersion));
  file.write("lengths", Type::kUint32, {count, 2}, index_.lengths.data());
  file.write("checksums", Type::kUint64, {count}, index_.checksums.data());
  file.write("offsets", Type::kInt64, {count + 1}, offsets_.data());
  file.write("id_offsets", Type::kInt64, {count + 1}, id_offsets_.data());
  file.write("text_offsets", Type::kInt64, {count + 1}, text_offsets_.data());
  file.write("ids", Type::kUint8, {ids_.size()}, ids_.data());
  file.write("texts", Type::kUint8, {texts_.size()}, texts_.data());
  if (!languages_.empty()) {
    file.write("language_offsets", Type::kInt64, {count + 1}, language_offsets_.data());
    file.write("language_checksums", Type::kUint64, {count}, language_checksums_.data());
    file.write("languages", Type::kUint8, {languages_.size()}, languages_.data());
  }
  if (front_end_) {
    file.write_attribute("front_end", to_yaml(stored_settings(*front_end_)));
    file.write("features", Type::kFloat32, {values_.size() / width_, width_}, values_.data());
  } else {
    file.write("waveforms", Type::kFloat32, {values_.size()}, values_.data());
  }
  file.close();
}

void ShardBuilder::write(const fs::path& path) {
  io::until_written(path, [&] { write_once(path); });
  index_ = {};
  values_.clear();
  ids_.clear();
  texts_.clear();
  languages_.clear();
  language_checksums_.clear();
  offsets_ = id_offsets_ = text_offsets_ = language_offsets_ = {0};
}

ShardLayout::ShardLayout(fs::path shard, std::optional<int> mel_bins) : path(std::move(shard)) {
  if (!io::exists(path)) {
    refuse("{}: this shard is missing. {}", path.string(), kShardRemedy);
  }
  const Hdf5File file(path, Hdf5File::Mode::kRead);
  lengths = file.locate("lengths", Type::kUint32);
  checksums = file.locate("checksums", Type::kUint64);
  values = {file.locate(mel_bins ? "features" : "waveforms", Type::kFloat32),
            file.locate("offsets", Type::kInt64), mel_bins.value_or(1) * int64_t{sizeof(float)}};
  ids = {file.locate("ids", Type::kUint8), file.locate("id_offsets", Type::kInt64)};
  texts = {file.locate("texts", Type::kUint8), file.locate("text_offsets", Type::kInt64)};
  std::vector<Ragged> ragged = {values, ids, texts};
  if (file.has("languages")) {
    languages = {file.locate("languages", Type::kUint8),
                 file.locate("language_offsets", Type::kInt64)};
    language_checksums = file.locate("language_checksums", Type::kUint64);
    ragged.push_back(languages);
  }
  utterances = lengths.bytes / int64_t{sizeof(AudioLength)};

  const auto file_bytes = static_cast<uint64_t>(io::size_of(path));
  for (const Hdf5File::Extent& array :
       {lengths, checksums, values.rows, ids.rows, texts.rows, languages.rows}) {
    if (static_cast<uint64_t>(array.bytes) > file_bytes) {
      refuse_corrupt_shard(path, "an array is larger than the file");
    }
  }
  for (const Ragged& array : ragged) {
    if (array.offsets.bytes != (utterances + 1) * int64_t{sizeof(int64_t)}) {
      refuse_corrupt_shard(path, "its arrays differ in length");
    }
  }
}

ShardReader::ShardReader(ShardLayout layout)
    : layout_(std::move(layout)), file_(layout_.path), checked_stamp_(layout_.stamp) {
  if (file_.refusal() == 0) return;
  throw IoError(ExitStatus::kFailed,
                fmt::format("cannot open {}: {}. Check that the store is still there.",
                            layout_.path.string(), std::strerror(file_.refusal())));
}

uint64_t ShardReader::stamp() const {
  const struct stat now = file_.status_now();
  const std::array<int64_t, 4> facts = {static_cast<int64_t>(now.st_ino), now.st_size,
                                        now.st_ctim.tv_sec, now.st_ctim.tv_nsec};
  return checksum(facts.data(), sizeof facts);
}

// Detects that the file was replaced. Another store's shard would pass its own utterance checksums,
// so only the index tells the two apart. An identical copy, such as a repair writes, is accepted.
// Call this after reading, so that the file cannot change between the check and the read.
void ShardReader::require_same_shard() const {
  if (!layout_.index_checksum) return;
  const uint64_t now = stamp();
  if (now == checked_stamp_) return;
  if (index().checksum() != *layout_.index_checksum)
    refuse_corrupt_shard(layout_.path, "it was replaced or changed while it was in use");
  checked_stamp_ = now;
}

void ShardReader::read_bytes(Hdf5File::Extent array, int64_t offset, int64_t bytes,
                             void* into) const {
  if (file_.read(array.start + offset, bytes, into) < bytes)
    refuse_corrupt_shard(layout_.path, "it ends too early");
}

template <class Container>
Container ShardReader::read_whole(Hdf5File::Extent array) const {
  Container items;
  items.resize(array.bytes / sizeof items[0]);
  read_bytes(array, 0, bytes_of(items), items.data());
  return items;
}

template <class Container>
void ShardReader::read_item(const ShardLayout::Ragged& array, int64_t item, Container& into,
                            int64_t first, int64_t count) const {
  std::array<int64_t, 2> rows{};
  read_bytes(array.offsets, item * int64_t{sizeof(int64_t)}, sizeof rows, rows.data());
  if (rows[0] < 0 || rows[1] < rows[0] || rows[1] > array.rows.bytes / array.row_bytes) {
    refuse_corrupt_shard(layout_.path, "an offset is out of range");
  }
  rows[0] += std::min(first, rows[1] - rows[0]);
  into.resize(std::min(count, rows[1] - rows[0]) * array.row_bytes / sizeof into[0]);
  read_bytes(array.rows, rows[0] * array.row_bytes, bytes_of(into), into.data());
}

ShardIndex ShardReader::index() const {
  return {read_whole<std::vector<AudioLength>>(layout_.lengths),
          read_whole<std::vector<uint64_t>>(layout_.checksums)};
}

std::string ShardReader::id(int64_t item) const {
  std::string id;
  read_item(layout_.ids, item, id);
  require_same_shard();
  return id;
}

std::string ShardReader::text(int64_t item) const {
  std::string text;
  read_item(layout_.texts, item, text);
  require_same_shard();
  return text;
}

std::vector<float> ShardReader::rows(int64_t item, int64_t first, int64_t count) const {
  std::vector<float> values;
  read_item(layout_.values, item, values, first, count);
  require_same_shard();
  return values;
}

void ShardReader::for_each_language(const Visit& visit) const {
  if (layout_.has_languages()) return for_each_item(layout_.languages, visit);
  for (int64_t item = 0; item < layout_.utterances; ++item) visit("");
}

void ShardReader::for_each_item(const ShardLayout::Ragged& array, const Visit& visit) const {
  const auto texts = read_whole<std::string>(array.rows);
  const auto offsets = read_whole<std::vector<uint64_t>>(array.offsets);
  require_same_shard();
  for (int64_t item = 0; item < layout_.utterances; ++item) {
    const uint64_t start = offsets[item], end = offsets[item + 1];
    if (start > end || end > texts.size()) {
      refuse_corrupt_shard(layout_.path, "an offset is out of range");
    }
    visit(std::string_view(texts).substr(start, end - start));
  }
}

uint64_t ShardReader::read_checksum(Hdf5File::Extent array, int64_t item) const {
  uint64_t sum = 0;
  read_bytes(array, item * int64_t{sizeof sum}, sizeof sum, &sum);
  return sum;
}

void ShardReader::read(int64_t item, StoredUtterance& into) const {
  const Activity activity("reading " + layout_.path.string());
  read_item(layout_.ids, item, into.id);
  read_item(layout_.texts, item, into.text);
  read_item(layout_.values, item, into.values);
  read_bytes(layout_.lengths, item * int64_t{sizeof into.length}, sizeof into.length, &into.length);
  bool is_sound = checksum_of(into) == read_checksum(layout_.checksums, item);
  into.language.clear();
  if (layout_.has_languages()) {
    read_item(layout_.languages, item, into.language);
    is_sound &= checksum(into.language) == read_checksum(layout_.language_checksums, item);
  }
  require_same_shard();
  if (!is_sound) {
    refuse_corrupt_shard(layout_.path, fmt::format("utterance {} fails its checksum", into.id));
  }
}

void ShardReader::expect(int64_t item) const {
  const ShardLayout::Ragged& array = layout_.values;
  std::array<uint64_t, 2> rows{};  // If these offsets are damaged, read() reports it.
  read_bytes(array.offsets, item * int64_t{sizeof(int64_t)}, sizeof rows, rows.data());
  file_.expect(static_cast<int64_t>(array.rows.start + rows[0] * array.row_bytes),
               static_cast<int64_t>((rows[1] - rows[0]) * array.row_bytes));
}

CheckedShard open_shard(const fs::path& path, std::optional<int> mel_bins, uint64_t checksum) {
  const Activity activity("reading " + path.string());
  ShardLayout layout(path, mel_bins);
  const ShardReader reader(layout);
  layout.stamp = reader.stamp();
  layout.index_checksum = checksum;
  ShardIndex index = reader.index();
  if (index.checksum() != checksum) {
    refuse_corrupt_shard(path, fmt::format("it does not match {}", kCatalogFile));
  }
  return {std::move(layout), std::move(index)};
}

void read_shard(const fs::path& path, std::optional<int> mel_bins, uint64_t checksum,
                const std::function<void(const StoredUtterance&)>& visit) {
  const ShardLayout layout = open_shard(path, mel_bins, checksum).layout;
  const ShardReader reader(layout);
  StoredUtterance utterance;
  for (int64_t item = 0; item < layout.utterances; ++item) {
    reader.read(item, utterance);
    visit(utterance);
  }
}

}  // namespace headroom::data
