#pragma once

#include "kernels/types.h"

// Computes log mel filter-bank energies from samples. The Fourier transform between these kernels
// is a matrix product, which needs no FFT plan and takes any size. All are launched with a wide
// type.
namespace headroom::kernels {

// How frames are cut. Lengths are in samples.
struct Framing {
  int window, hop;
  int origin;  // Where frame 0 starts.
  // Kaldi mirrors the signal at its ends and pre-emphasises each frame. NeMo pre-emphasises the
  // signal, and pads that with zeros.
  bool as_kaldi;
  bool remove_dc;  // Used only with `as_kaldi`.
  float preemphasis;
};

struct Clip {
  int32_t samples;
  uint32_t key_low, key_high;  // The halves of the random key for the clip's dither.
};

// The samples of several utterances. Each starts at its offset, and may be followed by unused room.
struct Waveforms {
  Ragged frames;
  const int32_t* offsets;  // [utterances + 1]: indices into `samples`.
  const Clip* clips;       // [utterances]
  const float* samples;
};

// dithered = samples + deviation * noise.
struct Dither {
  Waveforms waveforms;
  int hop;
  float deviation;
  float* dithered;

  Traffic traffic() const { return {2 * area(waveforms.frames.rows, hop)}; }
};

struct CutFrames {
  Waveforms waveforms;
  Framing framing;
  int first_row, rows;
  Pointer frames;  // [rows, window]

  Traffic traffic() const { return {area(rows, framing.hop + framing.window)}; }
};

// Row n has window[n] times the cosine and the sine of each bin's phase at sample n.
struct FourierBasis {
  const float* window;
  int window_size, fft_size;
  Pointer basis;  // [window_size, fft_size + 2]

  Traffic traffic() const { return {area(window_size, fft_size + 2)}; }
};

// Filter m weighs the FFT bins from first_bins[m] on with weights[starts[m], starts[m + 1]).
struct MelFilters {
  int count;
  const int32_t* first_bins;
  const int32_t* starts;
  const float* weights;
};

// features = ln max(energy + guard, least).
struct LogEnergies {
  MelFilters filters;
  Pointer spectra;  // [rows, stride]: real and imaginary parts in turn
  int rows, stride;
  float guard, least;
  float* features;  // [rows, filters.count]

  Traffic traffic() const { return {area(rows, stride + filters.count)}; }
};

// Within each utterance, gives each column mean 0 and deviation 1. A constant one becomes 0.
struct StandardizeFeatures {
  Ragged frames;
  int width;
  bool pooled;   // Take one mean and one deviation over all columns.
  double guard;  // Added to the deviation.
  float* features;
  double* moments;  // [utterances, 2, width], workspace

  Traffic traffic() const { return {4 * area(frames.rows, width)}; }
};

}  // namespace headroom::kernels
