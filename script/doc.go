// Package script runs your own Lua through Redweir's engine, on one server,
// Sentinel, Cluster and the embedded store.
//
// [Load] reads a folder of .lua files into a [Registry], and [Script.Run] calls
// one of them:
//
//	scripts, err := script.Load(files)
//	if err != nil {
//		return err
//	}
//	advance := scripts.Script("advance", 1)
//	err = advance.Run(ctx, c, []string{"order:42"}, script.Text("placed"), script.Text("paid")).Err()
//
// A script is called by its SHA, and loaded wherever it is missing. Concurrent
// calls share pipelines. Keys are used as given, without the client's prefix,
// and writes do not wait for replicas.
//
// A call runs at most once: if its reply is lost, it fails with
// redweir.ErrOutcomeUnknown. A comment on a line of its own changes that, or
// brings in shared code:
//
//	-- redweir:replayable          a second run is harmless, so it may be resent
//	-- redweir:readonly            it writes nothing, so it may be resent
//	-- redweir:include lib/x.lua   that file goes here; the path starts from this one
//
// Redis rolls nothing back. What a script wrote before it failed with an [Error]
// stays written, so check everything before the first write.
//
// Package script/check finds mistakes in scripts without running them.
package script
