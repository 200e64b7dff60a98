# Turns the lines that `run` has noted into a table, and fails if a result was wrong.

# PyTorch may round its products to 10 bits, as it does by default in convolutions.
BEGIN { PEER_TOLERANCE = 0.02 }

function shown(seconds) { return seconds ? sprintf("%.3g ms", seconds * 1000) : "-" }
function ratio(peer, ours) { return peer && ours ? sprintf("%.2fx", peer / ours) : "-" }

function is_right(limit) {
    if (NF == 5 && $5 + 0 <= limit + 0) return 1
    wrong[++wrong_count] = $1 " " $2 " " $3 ": " (NF == 5 ? "error " $5 : "it did not run")
    return 0
}

$1 == "copy" {
    bandwidth = 2 * $2 / $3
    $1 = $2 = $3 = ""
    sub(/^ +/, "")
    printf "%s: a copy reads and writes %.0f GB/s\n", $0, bandwidth / 1e9
}
$1 == "case" { names[++count] = $2; tolerance[$2] = $3; moved[$2] = $4 }
$1 == "pytorch" && !told++ { print }
$1 == "peer" && is_right(PEER_TOLERANCE) { peers[$2, $3] = $4 }
$1 == "ours" && is_right(tolerance[$2]) {
    right++
    if ($3 == "default") usual[$2] = $4
    if (!best[$2] || $4 + 0 < best[$2]) { best[$2] = $4 + 0; choices[$2] = $3 }
}

END {
    row = "%-12s %10s %10s %9s %9s %9s  %s\n"
    print "Ratios are the peer's time over our fastest."
    printf row, "case", "default", "fastest", "eager", "graph", "bandwidth", "schedule"
    for (i = 1; i <= count; i++) {
        name = names[i]
        share = moved[name] + 0 && best[name] ? 100 * moved[name] / best[name] / bandwidth : 0
        printf row, name, shown(usual[name]), shown(best[name]),
            ratio(peers[name, "eager"], best[name]), ratio(peers[name, "graph"], best[name]),
            share ? sprintf("%.0f%%", share) : "-", choices[name]
    }
    for (i = 1; i <= wrong_count; i++) print "WRONG: " wrong[i]
    printf "%d of our results were right, and %d of all were not\n", right, wrong_count
    exit wrong_count > 0 || !right
}
