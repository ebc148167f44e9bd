package ids

import (
	"embed"

	"github.com/redweir/redweir/internal/batch"
	"github.com/redweir/redweir/internal/exact"
)

//go:embed *.lua
var embedded embed.FS

var sources = batch.Sources{Package: "ids", FS: embedded}

var (
	reserveRules    = batch.Op{Lane: batch.Writes, Resend: true, Cost: 10}
	reserveOwnOp    = exact.Define(reserveRules, sources, "layout_own.lua", "reserve.lua")
	reserveSharedOp = exact.Define(reserveRules, sources, "layout_shared.lua", "reserve.lua")
)

var (
	claimWorkerOp   = batch.Define(batch.Op{Lane: batch.Writes, Resend: true, Cost: 100}, sources, "worker.lua", "worker_claim.lua")
	renewWorkerOp   = batch.Define(batch.Op{Lane: batch.Renewals, Resend: true, Cost: 5}, sources, "worker.lua", "worker_renew.lua")
	releaseWorkerOp = batch.Define(batch.Op{Lane: batch.Plain, Resend: true, Cost: 100}, sources, "worker.lua", "worker_release.lua")
)
