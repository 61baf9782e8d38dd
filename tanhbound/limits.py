"""Every limit that refuses input. `docs/manual/limits.md` lists them for users.

A budget that only steers a search stays with that search.
"""

# Options.
DIMENSION = 256
DERIVATIVE_ORDER = 32
DECIMAL_EXPONENT = 10_000
FREQUENCY = 10**6
DIGITS = 1_000
POINTS = 10**6
BOX_EXPONENT = 100
GIVEN_ORDER = 10**6
SEARCHED_ORDER = 10**15
CHECK_CASES = 10**5
DEPTH = 64
LAYERS = 1_000
WIDTH_EXPONENT = 1_000
PLOTTED_ROWS = 10**5
PLOTTED_CURVES = 60
PARTIAL_DERIVATIVES = 2_000
MONOMIAL_DEGREE = 10_000
SPLINE_ORDER = 1_000
TANH_ORDER = 1_000

# Formulas.
FORMULA_CHARACTERS = 10_000
FORMULA_OPERATIONS = 500
FORMULA_NESTING = 100
FORMULA_POWER = 10**6
FORMULA_ORDER = 4_095
SUMMED_OPERATIONS = 20_000
LET_NAMES = 1_000

# Equations.
PROBLEM_FILE_BYTES = 10**6
EQUATIONS = 200
FACES = 2_000
# Each `diff` costs the nodes of its expression times the square of its order.
DIFFERENTIATED_NODES = 50_000
# An equation counts its operations, with its sums and derivatives written out, once for each place where it holds.
PLACED_NODES = 100_000

# Networks that are built.
WEIGHTS = 5 * 10**6
BUILT_DEGREE = 160
# Two layers lose far fewer bits to each degree than one does.
STACKED_DEGREE = 512
# The bits in one weight, and in all of them together.
BUILT_BITS = 20_000
BUILT_TOTAL_BITS = 4 * 10**8
BUILT_MONOMIALS = 500
BUILT_EQUATIONS = 600

# Files of networks.
FILE_BYTES = 10**9
STORED_ARRAYS = 100_000
WEIGHTS_READ = FILE_BYTES // 8
PICKLE_STEPS = 2_000_000
CHECKPOINT_NESTING = 32

# Models from ONNX and PyTorch.
MODEL_INPUTS = 10_000
GRAPH_NODES = 20_000
MODULE_STEPS = 20_000
TENSOR_ENTRIES = 4 * WEIGHTS
# Over all the tensors that one pass through a graph makes.
GRAPH_ENTRIES = 5 * TENSOR_ENTRIES
# Over all the steps that work out the outputs of one sample.
SAMPLE_ENTRIES = 10**7
# How many different vectors of one sample a single matrix may be applied to.
DENSE_ROWS = 1_024
# How many factors a product along an axis may have, and how many different exponents one power.
SEPARATE_STEPS = 256
SOLVED_DIMENSION = 3
BESSEL_ORDER = 100
MOST_VARIABLES_WITHOUT_A_PLAN = 6

# The default of --timeout.
SIZE_SECONDS = 60
CERTIFY_SECONDS = 60
BUILD_SECONDS = 300
FIT_SECONDS = 60


# Of the method `stable`: its variables, its neurons along one axis, and those that multiply.
STABLE_DIMENSION, STABLE_NEURONS, STABLE_PRODUCTS = 3, 256, 4_000
