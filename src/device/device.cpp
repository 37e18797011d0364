#include "device/device.h"

#include "kernels/elements.h"

namespace headroom {

template <class Number>
void Device::write(Pointer to, DType type, std::span<const Number> values) {
  with_element(type, [&]<class Element>(Element) {
    const std::vector<Element> converted(values.begin(), values.end());
    upload(to, converted.data(), converted.size() * sizeof(Element));
  });
}

template <class Number>
std::vector<Number> Device::read(Pointer from, DType type, int64_t count) {
  std::vector<Number> values;
  with_element(type, [&]<class Element>(Element) {
    std::vector<Element> raw(count);
    download(raw.data(), from, count * sizeof(Element));
    values.assign(raw.begin(), raw.end());
  });
  return values;
}

template void Device::write(Pointer, DType, std::span<const float>);
template void Device::write(Pointer, DType, std::span<const double>);
template std::vector<float> Device::read(Pointer, DType, int64_t);
template std::vector<double> Device::read(Pointer, DType, int64_t);

}  // namespace headroom
