package plughost

import "google.golang.org/grpc"

// IsHousekeeping reports whether a call from the engine is go-plugin's own, not the provider protocol's.
func IsHousekeeping(method string) bool {
	return method == "/plugin.GRPCStdio/StreamStdio" || method == "/plugin.GRPCBroker/StartStream"
}

// Hold answers such a call by keeping it open. With no call open, the engine's
// gRPC would drop an idle connection after half an hour, and with it the
// provider's configuration.
func Hold(stream grpc.ServerStream) error {
	<-stream.Context().Done()
	return nil
}
