package io.github.sluicemq.guard;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/** Makes keys as the cluster's gateways and the other clients do, so that all count a caller under the same one. */
public final class Keys {
    private static final int MAX_BYTES = 256;
    private static final int MAX_BYTES_PER_CHAR = 3;

    private Keys() {
    }

    /** An IPv4 address, or the /64 of an IPv6 address, within which its holder can pick any. */
    public static String address(InetAddress address) {
        if (!(address instanceof Inet6Address)) {
            return address.getHostAddress();
        }
        List<String> groups = new ArrayList<>();
        for (long prefix = ByteBuffer.wrap(address.getAddress()).getLong(); prefix != 0; prefix <<= Short.SIZE) {
            groups.add(Long.toHexString(prefix >>> Long.SIZE - Short.SIZE));
        }
        return String.join(":", groups) + "::/64";
    }

    /** Like {@link #address(InetAddress)}, for an address with no port. Any other text is its own key. */
    public static String address(String literal) {
        if (!literal.contains(":")) {
            return literal;
        }
        // In brackets it is never looked up as a name. Its zone may name an interface of another machine.
        String bare = literal.replaceAll("^\\[|]$", "").split("%", 2)[0];
        try {
            return address(InetAddress.getByName("[" + bare + "]"));
        } catch (UnknownHostException e) {
            return literal;
        }
    }

    /** The key itself, or its hash if it is over 256 bytes. A guard does this to every key. */
    public static String bounded(String key) {
        if (!isTooLong(key)) {
            return key;
        }
        try {
            return "sha256:"
                    + HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(key.getBytes(UTF_8)));
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("every JVM has SHA-256", e);
        }
    }

    static boolean isTooLong(String key) {
        return key.length() > MAX_BYTES / MAX_BYTES_PER_CHAR && key.getBytes(UTF_8).length > MAX_BYTES;
    }
}
