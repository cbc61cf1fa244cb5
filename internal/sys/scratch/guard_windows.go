package scratch

// guard does nothing here, which leaves a folder to a sweep.
type guard struct{}

func startGuard(string) *guard { return nil }
func (*guard) stop()           {}
func (*guard) passOn()         {}
