# Writes a large random formula with three literals in each clause, in the DIMACS format.
function below(limit) {
    state = (state * 16807 + 1) % 2147483647
    return state % limit
}

function literal() {
    return (below(2) ? 1 : -1) * (1 + below(variables))
}

BEGIN {
    variables = 500000
    clauses = 4 * variables
    print "p cnf", variables, clauses
    for (clause = 0; clause < clauses; clause++) print literal(), literal(), literal(), 0
}
