from revsum_jax.kernels import reference
from revsum_jax.kernels.check import outputs_and_gradients, random_problem, relative_errors


def errors_from_reference(lstm, precision, **sizes):
    problem = random_problem(**sizes)
    actual = outputs_and_gradients(lstm, precision, *problem)
    return relative_errors(actual, outputs_and_gradients(reference.bilstm, "float32", *problem))
