#include "data/features/mel_filters.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace headroom::data {
namespace {

using Kind = FrontEndConfig::Kind;

// Slaney's scale: linear up to 1 kHz, which is 15 mel, and logarithmic above.
double slaney_mel(double hertz) {
  return hertz < 1000 ? 3 * hertz / 200 : 15 + 27 * std::log(hertz / 1000) / std::log(6.4);
}
double slaney_hertz(double mel) {
  return mel < 15 ? 200 * mel / 3 : 1000 * std::pow(6.4, (mel - 15) / 27);
}

double kaldi_mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

// `bins` gives each FFT bin's position on the scale (hertz or mel) on which the triangle's sides
// are linear.
MelFilter triangle(const std::vector<double>& bins, double low, double peak, double high,
                   double height) {
  auto bin = std::upper_bound(bins.begin(), bins.end(), low);
  MelFilter filter{.first_bin = static_cast<int>(bin - bins.begin())};
  for (; bin != bins.end() && *bin < high; ++bin) {
    const double share = std::min((*bin - low) / (peak - low), (high - *bin) / (high - peak));
    filter.weights.push_back(static_cast<float>(share * height));
  }
  return filter;
}

}  // namespace

double top_hertz(const FrontEndConfig& config) {
  const double stated = config.fbank.high_hz;
  return stated > 0 ? stated : config.sample_rate / 2.0 + stated;
}

// NeMo's triangles are straight in hertz, with an area of 1. Kaldi's are straight in mel, with a
// height of 1.
std::vector<MelFilter> mel_filters(const FrontEndConfig& config) {
  const bool kaldi = config.kind == Kind::kFbank;
  std::vector<double> bins;
  for (int bin = 0; bin <= config.fft_size / 2; ++bin) {
    const double hertz = bin * static_cast<double>(config.sample_rate) / config.fft_size;
    bins.push_back(kaldi ? kaldi_mel(hertz) : hertz);
  }
  const double bottom = kaldi ? kaldi_mel(config.fbank.low_hz) : 0;
  const double top = kaldi ? kaldi_mel(top_hertz(config)) : slaney_mel(config.sample_rate / 2.0);
  const auto edge = [&](int number) {
    const double mel = bottom + number * (top - bottom) / (config.mel_bins + 1);
    return kaldi ? mel : slaney_hertz(mel);
  };
  std::vector<MelFilter> filters;
  filters.reserve(config.mel_bins);
  for (int m = 0; m < config.mel_bins; ++m) {
    const double height = kaldi ? 1 : 2 / (edge(m + 2) - edge(m));
    filters.push_back(triangle(bins, edge(m), edge(m + 1), edge(m + 2), height));
  }
  return filters;
}

double window_at(const FrontEndConfig& config, int sample) {
  // A periodic window leaves out the zero at its end.
  const int period = config.kind == Kind::kPadded ? config.window : config.window - 1;
  const double cosine = std::cos(2 * std::numbers::pi * sample / period);
  const double hann = 0.5 - 0.5 * cosine;
  if (config.kind != Kind::kFbank) return hann;
  switch (config.fbank.window_type) {
    case FbankConfig::Window::kPovey: return std::pow(hann, 0.85);
    case FbankConfig::Window::kHanning: return hann;
    case FbankConfig::Window::kHamming: return 0.54 - 0.46 * cosine;
    case FbankConfig::Window::kRectangular: break;
  }
  return 1;
}

std::vector<float> scaled_window(const FrontEndConfig& config) {
  const double scale = config.kind == Kind::kFbank ? config.fbank.sample_scale : 1;
  std::vector<float> window(config.window);
  for (int n = 0; n < config.window; ++n)
    window[n] = static_cast<float>(scale * window_at(config, n));
  return window;
}

}  // namespace headroom::data
