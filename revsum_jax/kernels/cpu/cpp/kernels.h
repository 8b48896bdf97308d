// Every kernel. Each one's first lines list its arguments and results, and the Python files in the
// folder above call them.
#pragma once

#include "call.h"

namespace revsum {

// lstm_forward.cc and lstm_backward.cc
void lstm_panels(Call& call);
void lstm_forward(Call& call);
void lstm_backward(Call& call);

// attention.cc
void attention_forward(Call& call);
void attention_backward(Call& call);

// encoder.cc
void dense_panels(Call& call);
void encoder_forward(Call& call);

// dropout.cc
void drop_out(Call& call);

// packing.cc
void pack_texts(Call& call);
void pad_texts(Call& call);
void sum_texts(Call& call);
void spread_over_texts(Call& call);

}  // namespace revsum
