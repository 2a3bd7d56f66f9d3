package wire

// MaxAddresses bounds the addresses in Nodes.
const MaxAddresses = 64

// Nodes says where the members of a cluster expect clients.
type Nodes struct {
	Cluster   string
	Addresses []string
}

// Op implements Frame.
func (*Nodes) Op() Op { return OpNodes }

func (f *Nodes) fields(c *coder) {
	text(c, "cluster", &f.Cluster)
	list(c, "addresses", &f.Addresses, textItem)
}

// Identify may come before Hello, so that a client logs in at a learned address only if it belongs
// to the same cluster. Behind NAT or a tunnel, it may be anyone's.
type Identify struct{}

// Op implements Frame.
func (*Identify) Op() Op { return OpIdentify }

func (*Identify) fields(*coder) {}

// Identity answers Identify. Cluster is empty for a node that has yet to join one.
type Identity struct{ Cluster string }

// Op implements Frame.
func (*Identity) Op() Op { return OpIdentity }

func (f *Identity) fields(c *coder) { text(c, "cluster", &f.Cluster) }
