"""Every choice of method, with its reason. Each changes the speed or the memory, never the optimum.

Costs are counted in multiply-adds inside a large matrix product, the cheapest work there is.
"""

STREAMED = 30  # the cost of an entry that is read from memory and used once
CACHED = 8  # and of one that is read from the processor's cache
SPARSE_PAIR = 300  # and of two stored entries of a row, in a sparse Gram matrix
DENSE_LIMIT = 4000  # the side of the largest square matrix that is formed by choice: 128 MB

# How the rows are held

SPARSE_MOMENT_LIMIT = 1000  # past this, a product with sparse X is cheaper than with its moments
WORKING_SET_PASSES = 10  # over X, in a fit at a strong penalty that forms no Gram matrix
COPY_LIMIT = 8  # such a fit keeps a copy of X, which may be as large as this many Gram matrices
ROWS_PER_MERGED = 2  # for each column: with fewer, a pass over the rows beats merging their moments
THREADED_WORK = 1e9  # some hundredths of a second
THREAD_SHARE = 120_000  # sparse entries, whose product takes a few times as long as waking a thread
FEW_DRAWN = 1 / 6  # of the columns: if more are drawn to enter, the Gram matrix pays after all
MANY_LEVELS = 150  # a category with more is cheaper as codes than as columns of zeros and ones
LEVELS_APART = 3  # times as many columns as lie outside a category, before its structure pays
FEWEST_APART = 400  # columns; with fewer, their Gram matrix costs less than elimination's overhead
MOST_ORDINARY = 1500  # smaller categories are coded too, until no more columns than this are left
SHARED_LIMIT = 2000  # see `shares_moments`; each fold holds a matrix of that side


def is_tall(rows: int, features: int, sparse: bool = False) -> bool:
    """Whether the rows are best reduced to moments, after which their number costs nothing."""
    return rows > features and features <= (SPARSE_MOMENT_LIMIT if sparse else DENSE_LIMIT)


def keeps_levels_apart(features: int, levels: int) -> bool:
    """Whether a category with so many levels is worth solving for apart from the other columns."""
    return features > min(MOST_ORDINARY, max(LEVELS_APART * (features - levels), FEWEST_APART))


def pays_by_fold(rows: int, features: int) -> bool:
    """Whether tall data's moments pay for several training sets, each of which must merge them."""
    return features <= GRAM_SCREENING or rows > ROWS_PER_MERGED * features


def multiplies_sparsely(rows: int, features: int, pairs: float) -> bool:
    """Whether a Gram matrix is cheaper from the pairs of entries that share a row."""
    return SPARSE_PAIR * pairs <= _dense_gram(rows, features)


def _dense_gram(rows: int, features: int) -> float:
    """What that of sparse X costs by way of dense blocks."""
    return rows * features * (features / 2 + 3 * STREAMED)


def may_skip_moments(rows: int, features: int, entries: int | None = None) -> bool:
    """Whether one sparse fit to tall data could cost less than the Gram matrix alone."""
    if entries is not None:  # X is sparse, and cheap to copy
        return screens_rows(features) and entries > WORKING_SET_PASSES * rows
    gram, passes = rows * features**2 / 2, WORKING_SET_PASSES * rows * features * STREAMED
    return gram >= passes and features < rows <= COPY_LIMIT * features


def shares_moments(rows: int, features: int) -> bool:
    """Whether training sets with features of their own should take their moments from one union."""
    return rows > features and features <= SHARED_LIMIT


def threads_pay(rows: int, features: int) -> bool:
    """Threads gain little on small matrices, and lose much if another process is busy."""
    return rows * features**2 >= THREADED_WORK


def borrows_threads(side: int, entries: int) -> bool:
    """Whether a fit to sparse X with this smaller side is mostly large sparse products."""
    return side > DENSE_LIMIT and sparse_shares(entries, STACKED_SAVING**2) > 1


def sparse_shares(entries: int, fits: int) -> int:
    """How many threads a sparse product with so many fits can keep busy."""
    return entries * (STACKED_SAVING + fits - 1) // (STACKED_SAVING * THREAD_SHARE)


# Which solver runs

SPARE = 120  # a working set holds at least this many columns beyond the active ones
SCREENED_SETS = 4  # X must have as many columns as so many of the smallest working sets
SMALL_FIT = 160  # columns, whose factorisation costs no more than the Python around a fit
GRAM_SCREENING = 1500  # columns up to which a pivot on all of a Gram matrix is mostly overhead
SPARSE_TABLEAU = 600  # past this, products with a very sparse X are cheaper than a tableau
SPARSE_ENTRY = 50  # a stored entry of sparse X costs as much as this many of a tableau
DENSE_ENTRIES = 8  # and as this many of a dense block, in a product with a vector
MOST_BESIDE_LEVELS = 600  # with more other columns, eliminating a category's levels gains nothing
FEWEST_TRIAL_STEPS, TRIAL_STEP = 72, 50_000  # see `trial_steps`
BLOCK_PIVOTING_COST = 6  # what an alpha costs by block pivoting, over what it does by single pivots
STACKED_SAVING = 4  # a step costs each fit of a long stack this many times less than it does one
LONGEST_STRIDE = 15  # a stride of 1 in log(alpha) changes as many signs as 15 usual ones


def weak_penalties_are_cheap(features: int) -> bool:
    """Whether a fit from moments with every column active costs little more than its overhead."""
    return features <= SMALL_FIT


def screens_gram(features: int) -> bool:
    """Whether working sets pay, given the whole Gram matrix."""
    return features > GRAM_SCREENING


def gathers_rows(wanted: int, rows: int, fits: int) -> bool:
    """Whether to copy some rows of a Gram matrix for a product, or to multiply the rest by 0."""
    return wanted * (fits + 3 * STREAMED) < rows * (fits + STREAMED)


def screens_rows(features: int) -> bool:
    """Whether working sets pay, given X. They must leave out most columns to save anything."""
    return features > SCREENED_SETS * SPARE


def has_cheap_products(rows: int, features: int, entries: int, by_homotopy: bool) -> bool:
    """Whether sparse X is so sparse that iterating on it beats pivoting on its active columns."""
    most_active, pivots = min(rows, features), 1 if by_homotopy else BLOCK_PIVOTING_COST / 2
    return most_active > DENSE_LIMIT or pivots * most_active**2 > SPARSE_ENTRY * entries


def allows_pivoting(rows: int, columns: int, ridged: bool) -> bool:
    """With a ridge term, no system need be larger than the number of rows."""
    return columns <= DENSE_LIMIT or (ridged and rows <= DENSE_LIMIT)


def trial_steps(columns: int, stride: float, by_homotopy: bool, fits: int) -> int:
    """The FISTA steps on a stack that cost as much as pivoting, by this `stride` in log(alpha)."""
    steps = max(FEWEST_TRIAL_STEPS, columns**2 // TRIAL_STEP)
    steps *= 1 if by_homotopy else BLOCK_PIVOTING_COST
    sharing = STACKED_SAVING * fits / (STACKED_SAVING + fits - 1)
    return int(steps * sharing * min(max(LONGEST_STRIDE * stride, 1), LONGEST_STRIDE))


# Groups

INVERTED_WHOLE = 48  # a larger matrix is inverted by halves
INVERSION = 1.5  # times the cube of a matrix's side
HALVING, SPLITTING_STEP = 4e6, 3e6  # the Python around one such half, and around one step
FEWEST_SPLITTING_STEPS, SPLITTING_STEPS_PER_COLUMN = 300, 2


def reflects_by_rows(rows: int, columns: int) -> bool:
    """Whether two products with the rows cost less than one with a matrix of the columns' size."""
    return 2 * rows < columns


def reflection_price(side: int, entries: int, rows: int) -> float:
    """Of inverting a matrix of this side, in steps that multiply so many rows by these entries."""
    inversion = INVERSION * side**3 + HALVING * side / INVERTED_WHOLE
    return inversion / (entries * (rows + STREAMED / 2) + SPLITTING_STEP)


def rotates_tasks(tasks: int, rank: int) -> bool:
    """Whether a basis of so few directions saves more than it costs to find and to undo."""
    return 2 * tasks > 3 * rank


def splitting_steps(side: int) -> int:
    """After so many, Newton's method on matrices of this side is likely to be the cheaper."""
    return FEWEST_SPLITTING_STEPS + SPLITTING_STEPS_PER_COLUMN * side


# How a linear system is solved

REFINED_SIDE = 220  # active columns up to which a new factorisation beats a kept inverse
STACKED_SIDE, STACKED_ENTRIES = 64, 20_000  # smaller systems are all overhead, so they are stacked
WOODBURY_MARGIN = 20  # more active columns than rows, before a system of the rows' size pays
# The cube of a matrix's side, over these, is its factorisation or spectrum in sparse entries.
FACTORISATION, SPECTRUM = 200, 15
STEP_OVERHEAD = 10_000  # the Python in one step of conjugate gradients, in sparse entries
FAR_WIDER = 4  # columns for each row
FEW_FITS = 4  # SciPy multiplies so many vectors quicker one by one than together
FEWEST_GRADIENT_STEPS = 20  # conjugate gradients seldom end in fewer


def refines(active: int, rows: int) -> bool:
    """Whether products with a kept inverse beat a new factorisation on the smaller side."""
    return min(active, rows) ** 3 > REFINED_SIDE * active**2


def inversion_entries(side: int) -> float:
    """What inverting a matrix costs, in entries that are read by products with a vector."""
    return (INVERSION * side**3 + HALVING * side / INVERTED_WHOLE) / CACHED


def factorises_each(alphas: int) -> bool:
    """Whether ridge at so many alphas needs no spectrum."""
    return alphas * SPECTRUM < FACTORISATION / 2  # a factorisation's copies count as much again


def has_spectrum(sparse: bool, rows: int, features: int, any_free: bool) -> bool:
    """Whether ridge's spectrum can be had without a huge dense matrix."""
    return not sparse or features <= DENSE_LIMIT or (rows <= DENSE_LIMIT and not any_free)


def estimates_spectrum(rows: int, features: int) -> bool:
    """Whether sums over sparse X's spectrum should be estimated. The error fades with the size."""
    return min(rows, features) > SPARSE_MOMENT_LIMIT


def iterates_by_rows(rows: int, features: int) -> bool:
    """Whether sparse ridge should solve for a number for each row, in place of the slopes.

    That system is smaller, but its diagonal cannot even out the columns' frequencies.
    """
    return FAR_WIDER * rows < features


def gradient_steps(rows: int, features: int, entries: int, fits: int, alphas: int) -> int:
    """The steps of sparse ridge that cost as much as a direct solve; 0 if too few for the fits."""
    side, length = sorted((rows, features))
    gram = min(SPARSE_PAIR * entries**2 / length, _dense_gram(length, side)) / (2 * SPARSE_ENTRY)
    solving = side**3 * (alphas / FACTORISATION if factorises_each(alphas) else 1 / SPECTRUM)
    steps = int((gram + solving) / (entries + 2 * (rows + features) + STEP_OVERHEAD))
    return steps if steps > FEWEST_GRADIENT_STEPS * fits else 0
