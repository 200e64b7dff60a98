/* csrc/ir/print/cooperation.c: prints what a GPU's threads do together, as calls.
 *
 *   allreduce("sum", "xy", true, combine(total[0], 0.0, lhs, rhs, lhs + rhs)) */
#include "ir/expr.h"
#include "ir/print/printer.h"

static void print_call(TvmPrinter *printer, const char *name, const TvmArray *operands,
                       bool is_transposed) {
    tvm_print(printer, "%s(", name);
    for (int64_t i = 0; i < operands->count; i++) {
        if (i > 0) tvm_print(printer, ", ");
        tvm_print_expr(printer, tvm_at(operands, i));
    }
    tvm_print(printer, "%s)", is_transposed ? ", \"transposed\"" : "");
}

static void print_allreduce(TvmPrinter *printer, const TvmAllreduceNode *all) {
    const TvmReducerNode *reducer = TVM_CAST(Reducer, all->reducer);
    tvm_print(printer, "allreduce%s(", reducer->is_commutative ? "" : "_in_order");
    tvm_print_quoted(printer, reducer->name);
    tvm_print(printer, ", \"%s%s%s\", ", all->axes & 1 ? "x" : "", all->axes & 2 ? "y" : "",
              all->axes & 4 ? "z" : "");
    tvm_print_expr(printer, all->condition);
    for (int64_t i = 0; i < all->elements->count; i++) {
        TvmArray *parts =
            TVM_LIST(tvm_at(all->elements, i), tvm_at(tvm_components(reducer->identity), i),
                     tvm_at(reducer->lhs, i), tvm_at(reducer->rhs, i),
                     tvm_at(tvm_components(reducer->result), i));
        print_call(printer, ", combine", parts, false);
    }
    tvm_print(printer, ")");
}

static void print_tile_multiply(TvmPrinter *printer, const TvmTileMultiplyNode *tiles) {
    TvmNode *addresses[] = {tiles->c, tiles->a, tiles->b};
    TvmVector *operands = tvm_vector();
    for (int64_t i = 0; i < 3 && i < tiles->pitches->count; i++) {
        tvm_vector_push(operands, addresses[i]);
        tvm_vector_push(operands, tvm_at(tiles->pitches, i));
    }
    print_call(printer, tiles->a ? "tile_multiply" : "tile_clear", tvm_vector_to_list(operands),
               tiles->is_transposed);
}

void tvm_print_cooperation(TvmPrinter *printer, const TvmStmt *statement) {
    const TvmShuffleNode *shuffle = TVM_CAST(Shuffle, statement);
    const TvmMmaNode *mma = TVM_CAST(Mma, statement);
    const TvmLoadMatricesNode *load = TVM_CAST(LoadMatrices, statement);
    switch (tvm_kind(statement)) {
    case TVM_NODE_Barrier:
        tvm_print(printer, "barrier(%s)",
                  TVM_CAST(Barrier, statement)->fences_global ? "\"global\"" : "");
        break;
    case TVM_NODE_Shuffle: {
        TvmExpr *place = tvm_load(shuffle->buffer, shuffle->indices, NULL);
        print_call(printer, "shuffle", TVM_LIST(place, shuffle->value, shuffle->lane), false);
        break;
    }
    case TVM_NODE_Mma: print_call(printer, "mma", TVM_LIST(mma->c, mma->a, mma->b), false); break;
    case TVM_NODE_LoadMatrices:
        print_call(printer, "load_matrices", TVM_LIST(load->to, load->row), load->is_transposed);
        break;
    case TVM_NODE_Allreduce: print_allreduce(printer, TVM_CAST(Allreduce, statement)); break;
    case TVM_NODE_TileMultiply:
        print_tile_multiply(printer, TVM_CAST(TileMultiply, statement));
        break;
    default: tvm_print_fields(printer, statement);
    }
}
