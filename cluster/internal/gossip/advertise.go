package gossip

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/hashicorp/go-sockaddr"

	"github.com/sluicemq/sluice/internal/network"
)

// advertised chooses the address that others dial. memberlist would guess one only for 0.0.0.0,
// and would tell the others to dial "::", which is themselves.
func advertised(ctx context.Context, on network.Network, host string, bind netip.Addr) (netip.Addr, error) {
	if host == "" && !bind.IsUnspecified() {
		return bind, nil
	}
	if host == "" {
		if host, _ = sockaddr.GetPrivateIP(); host == "" {
			return netip.Addr{}, errors.New("this machine has no private address for other nodes to dial; set the advertised address")
		}
	}
	addresses, err := lookUp(ctx, on, host)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("advertised address: %w", err)
	}
	if addresses[0].IsUnspecified() {
		return netip.Addr{}, fmt.Errorf("other nodes cannot dial %s; advertise an address of this machine, or leave it unset", host)
	}
	return addresses[0], nil
}
