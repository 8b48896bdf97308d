// Exports the kernels through XLA's foreign function interface, and turns exceptions into errors.
#include <exception>
#include <stdexcept>
#include <utility>
#include <vector>

#include "kernels.h"
#include "xla/ffi/api/ffi.h"

#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace revsum {
namespace {

namespace ffi = xla::ffi;

Type type_of(ffi::DataType type) {
  switch (type) {
    case ffi::F32: return Type::kFloat;
    case ffi::U16: return Type::kBFloat16;  // XLA would widen real bfloat16 whenever it moved it.
    case ffi::S16: return Type::kInt16;
    case ffi::S32: return Type::kInt32;
    case ffi::U32: return Type::kUint32;
    default: return Type::kOther;
  }
}

Buffer view(ffi::AnyBuffer buffer) {
  const auto shape = buffer.dimensions();
  return {type_of(buffer.element_type()), {shape.begin(), shape.size()}, buffer.untyped_data()};
}

template <void (*kKernel)(Call&)>
ffi::Error handle(ffi::ThreadPool pool, ffi::RemainingArgs args, ffi::RemainingRets rets) try {
  std::vector<Buffer> arguments(args.size()), results(rets.size());
  for (std::size_t i = 0; i < args.size(); ++i) arguments[i] = view(*args.get<ffi::AnyBuffer>(i));
  for (std::size_t i = 0; i < rets.size(); ++i) results[i] = view(**rets.get<ffi::AnyBuffer>(i));
  Threads threads(std::max<Index>(1, pool.num_threads()),
                  [&](std::function<void()> task) { pool.Schedule(std::move(task)); });
  Call call(std::move(arguments), std::move(results), std::move(threads));
  kKernel(call);
  return ffi::Error::Success();
} catch (const std::invalid_argument& error) {
  return ffi::Error::InvalidArgument(error.what());
} catch (const std::exception& error) {
  return ffi::Error::Internal(error.what());
}

}  // namespace
}  // namespace revsum

#define REVSUM_EXPORT(kernel)                          \
  XLA_FFI_DEFINE_HANDLER_SYMBOL(                       \
      revsum_##kernel, revsum::handle<revsum::kernel>, \
      xla::ffi::Ffi::Bind().Ctx<xla::ffi::ThreadPool>().RemainingArgs().RemainingRets())

#pragma GCC visibility push(default)

REVSUM_EXPORT(lstm_panels);
REVSUM_EXPORT(lstm_forward);
REVSUM_EXPORT(lstm_backward);
REVSUM_EXPORT(attention_forward);
REVSUM_EXPORT(attention_backward);
REVSUM_EXPORT(dense_panels);
REVSUM_EXPORT(encoder_forward);
REVSUM_EXPORT(drop_out);
REVSUM_EXPORT(pack_texts);
REVSUM_EXPORT(pad_texts);
REVSUM_EXPORT(sum_texts);
REVSUM_EXPORT(spread_over_texts);

// How many of avx2, avx512, avx512_vnni, avx512_bf16 and amx this CPU and its system support. Each
// needs the last.
extern "C" int revsum_x86_level() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512vl") ||
      !__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq")) {
    return 1;
  }
  if (!__builtin_cpu_supports("avx512vnni")) return 2;
  if (!__builtin_cpu_supports("avx512bf16")) return 3;
#ifdef __linux__
  // A process must ask for the matrix registers, and is refused where there are none.
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  if (syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0) return 5;
#endif
  return 4;
#else
  return 0;
#endif
}

#pragma GCC visibility pop
