// Package sameanswer holds the differential test. It plays each scene with the
// plain engine and with the tfrun program, with the broker on and off. After
// every command it compares the exit status, the documents printed (plan JSON,
// outputs, state), the plan's headlines, the warnings, and every file in the
// folder, states included.
//
// The scenes in testdata/core are played on several versions of each engine,
// and with -every-engine on all. The others are played on the newest version of
// each engine that they allow. Those in testdata/servers are slow or need the
// stand-in service, and run under the build tag.
//
// The scenes in testdata/surroundings are also played with a wrapped engine, on a
// terminal, inside a provider, with the cache deleted before each command, and
// with the plain engine playing every other command.
//
// A scene is a txtar archive. Its files make the folder, and its comment is a
// script with these lines:
//
//	on ENGINE...     play only on these, such as "terraform>=1.4 tofu"
//	service MODE     start the stand-in service: "remote" runs, or "local" ones.
//	                 $SERVICE in a file is its hostname
//	unnamed          do not name the engine: tfrun must pick it from all on PATH
//	env NAME=VALUE   set a variable; $WORK is the folder and $HOME is outside it
//	answer TEXT      what the next command reads
//	type TEXT        the next command has a terminal, on which this is typed
//	stop FILE        once the next command has made the file, each of its processes gets SIGTERM
//	wrap FILE        the engine is this script from now on
//	packed           providers come as archives, which the engine unpacks like downloads
//	modules          start a server of package moduletest. $MODULES is its host, and $TOKEN its token
//	publish DIR REPOSITORY TAG
//	                 commit a folder's files there, and tag them
//	downloads N      with the broker, so many packages have been downloaded since the last such line
//	aws              start the AWS emulator
//	backend DELAY    start a server for the http backend that takes so long to write. $BACKEND in a file is its URL
//	N ARGS...        run a command, which must end with status N
//	N/M ARGS...      a deliberate difference: the engine ends with N and tfrun with M.
//	                 Nothing is compared from here on
//	plain N ARGS...  the same, on the plain engine's side alone: tfrun needs no such step
//	says TEXT        the last command must have printed this
//	$ COMMAND        a shell command that must succeed. $ENGINE is the plain
//	                 engine on both sides, and $TF the program that plays
//
// A line that starts with [ENGINE...] is played only on those.
package sameanswer
