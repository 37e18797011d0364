#include "data/sources/lhotse/feature_storage.h"

#include <sstream>

#include "data/sources/audio_place.h"
#include "data/sources/kaldi/ark_place.h"
#include "data/sources/matrices/hdf5_arrays.h"
#include "data/sources/matrices/npy.h"
#include "data/sources/paths.h"
#include "data/sources/source_context.h"

namespace headroom::data::lhotse {
namespace {

constexpr int64_t kChunkyFrames = 500;
constexpr int64_t kLargestBlob = kGiB;

std::string blob_of(const io::ByteRange& bytes) {
  if (bytes.size() > kLargestBlob) reject_matrix(bytes.name(), "are larger than 1 GiB");
  return bytes.contents();
}

// For a file or archive member that holds a whole matrix. The decoded matrix is cached, because
// that of a long recording serves many cuts.
FeatureStorage in_whole(const Source& source, fs::path needs, std::function<io::ByteRange()> open) {
  return {
      std::move(needs),
      [&source, open = std::move(open)](int64_t first, int64_t count, LilcomRounding& rounding) {
        const io::ByteRange bytes = open();
        const std::string key = fmt::format("{} {}", bytes.identity(), static_cast<int>(rounding));
        const auto decoded = source.context().feature_files.get(key, [&] {
          SourceContext::DecodedFile file{.rounding = rounding};
          file.matrix = is_npy(bytes) ? read_npy(bytes)
                                      : decode_lilcom(blob_of(bytes), bytes.name(), file.rounding);
          return file;
        });
        rounding = decoded->rounding;
        return decoded->matrix.slice(first, count);
      }};
}

// The range of fixed-size chunks that covers a range of rows.
struct Chunks {
  Chunks(int64_t first_row, int64_t rows, int64_t chunk_rows)
      : first(first_row / chunk_rows),
        count((first_row + rows + chunk_rows - 1) / chunk_rows - first),
        skipped(first_row % chunk_rows),
        wanted(rows),
        rows_each(chunk_rows) {}

  Matrix join(const std::vector<std::string>& blobs, std::string_view name,
              LilcomRounding& rounding) const {
    Matrix all;
    for (const std::string& blob : blobs) {
      const Matrix chunk = decode_lilcom(blob, name, rounding);
      if (chunk.rows() > rows_each || all.rows() % rows_each != 0 ||
          (all.columns != 0 && all.columns != chunk.columns)) {
        reject_matrix(name, "are in chunks of unequal shapes");
      }
      all.columns = chunk.columns;
      checked_values(all.rows() + chunk.rows(), all.columns, name);
      all.values.insert(all.values.end(), chunk.values.begin(), chunk.values.end());
    }
    return all.slice(skipped, wanted);
  }

  int64_t first, count, skipped, wanted, rows_each;
};

// The key is a byte offset, then the chunks' sizes.
Matrix read_chunky(const io::ByteRange& file, const std::string& key, const Chunks& chunks,
                   LilcomRounding& rounding) {
  std::istringstream numbers(key);
  std::vector<std::string> blobs;
  int64_t at = 0, index = -1;
  for (std::string word; index < chunks.first + chunks.count && std::getline(numbers, word, ',');
       ++index) {
    const auto bytes = number_in(word, "", "");
    if (!bytes) reject("bad field", "`storage_key` is {:.60}. Make it a list of numbers.", key);
    if (*bytes > file.size() - at) reject_matrix(file.name(), "are truncated");
    if (index >= chunks.first) blobs.push_back(blob_of(file.part(at, *bytes, file.name())));
    at += *bytes;
  }
  return chunks.join(blobs, fmt::format("{}:{}", file.name(), leading_integer(key)), rounding);
}

Matrix read_hdf5(const fs::path& path, const Features& features, int64_t first, int64_t count,
                 LilcomRounding& rounding) {
  if (features.storage_type == "numpy_hdf5") {
    return Hdf5Arrays(path).rows(features.key, first, count);
  }
  const std::string name = fmt::format("{}:{:.200}", path.string(), features.key);
  Chunks chunks(first, count, kMaxMatrixValues);
  std::vector<std::string> blobs;
  {  // Other threads may use HDF5 while this one decodes.
    const Hdf5Arrays file(path);
    if (features.storage_type == "chunked_lilcom_hdf5") {
      const int64_t rows = file.integer("__LHOTSE_INTERNAL_CHUNK_SIZE__");
      chunks = Chunks(first, count, checked_values(rows, 1, name));
    }
    blobs = file.blobs(features.key, chunks.first, chunks.count);
  }
  return chunks.join(blobs, name, rounding);
}

// The storage path is either a location in an ark, or an scp file that lists such a location under
// the storage key.
Matrix read_kaldiio(const Source& source, const Features& features) {
  if (!features.path.ends_with(".scp")) return ArkPlace(features.path).read_matrix(source);
  const fs::path path = source.find(features.path);
  const auto places = source.context().scp_files.get(path, [&] {
    const io::ByteRange is_readable(path, kMissingFeatures);
    return values_by_key(path);
  });
  const auto place = places->find(features.key);
  if (place == places->end()) {
    reject(kMissingFeatures, "{} has no `{:.200}`. Check the key.", path.string(), features.key);
  }
  return ArkPlace(place->second).read_matrix(source);
}

}  // namespace

FeatureStorage storage_of(const Features& features, const std::string& cut_id,
                          const Listing& listing) {
  const Source& source = listing.source;
  const std::string& type = features.storage_type;
  if (type == "shar" || type == "shar_ptr_array") {
    SharMember member = type == "shar" ? shar_member(listing, "features", cut_id, kMissingFeatures)
                                       : shar_member_at(source, features.key, kMissingFeatures);
    return in_whole(source, member.tar, std::move(member.open));
  }
  if (type == "lilcom_files" || type == "numpy_files") {
    const std::string path = features.path + "/" + features.key;
    require_plain_path(path);
    return in_whole(source, path,
                    [&source, path] { return io::ByteRange(source.find(path), kMissingFeatures); });
  }
  if (type == "lilcom_chunky") {
    require_plain_path(features.path);
    return {features.path, [&source, features](int64_t first, int64_t count, auto& rounding) {
              return read_chunky(io::ByteRange(source.find(features.path), kMissingFeatures),
                                 features.key, Chunks(first, count, kChunkyFrames), rounding);
            }};
  }
  if (type == "numpy_hdf5" || type == "lilcom_hdf5" || type == "chunked_lilcom_hdf5") {
    require_plain_path(features.path);
    return {features.path, [&source, features](int64_t first, int64_t count, auto& rounding) {
              return read_hdf5(source.find(features.path), features, first, count, rounding);
            }};
  }
  if (type == "kaldiio") {
    return {ArkPlace(features.path).path, [&source, features](int64_t first, int64_t count, auto&) {
              return read_kaldiio(source, features).slice(first, count);
            }};
  }
  refuse(
      "the storage type `{:.60}` is not known. Copy the features with `lhotse copy-feats`, or read "
      "the audio with data.prefer=audio.",
      type);
}

}  // namespace headroom::data::lhotse
