package io.github.sluicemq;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.msgpack.core.MessageFormat;
import org.msgpack.core.MessagePack;
import org.msgpack.core.MessagePackException;
import org.msgpack.core.MessageUnpacker;
import org.msgpack.core.buffer.ArrayBufferInput;
import org.msgpack.value.ValueType;

/**
 * The fields of the frame that was read last. It checks every length against the bytes that are there before it
 * allocates, and decodes only the fields that are asked for. One that is absent or nil has its default.
 */
final class Frame {
    // A node ends the connection past any of these, and the client holds a node to the same.
    static final int MAX_ENTRIES = 1024;
    static final int MAX_ITEMS = 16_384;
    static final int MAX_VALUES = 1 << 19;
    private static final int MAX_DEPTH = 8;
    private static final byte[] EMPTY = {};

    private final ArrayBufferInput input = new ArrayBufferInput(EMPTY);
    private final MessageUnpacker in = MessagePack.newDefaultUnpacker(input);
    // A field's value begins where its name ends.
    private final int[] nameStarts = new int[MAX_ENTRIES];
    private final int[] valueStarts = new int[MAX_ENTRIES];
    private int fields;
    private byte[] buffer;
    private int origin;
    private int end;

    void load(byte[] source, int offset, int length) throws IOException {
        buffer = source;
        end = offset + length;
        seek(offset);
        try {
            fields = atMost(in.unpackMapHeader(), MAX_ENTRIES);
            for (int i = 0; i < fields; i++) {
                nameStarts[i] = skipPayload(in.unpackRawStringHeader());
                valueStarts[i] = position();
                skipValue(2);
            }
        } catch (MessagePackException e) {
            throw malformed("it is not one whole msgpack map");
        }
        if (position() != end) {
            throw malformed("bytes follow its map");
        }
    }

    /** Lets go of the buffer, which may be large. */
    void clear() throws IOException {
        buffer = EMPTY;
        end = 0;
        fields = 0;
        seek(0);
    }

    boolean has(String name) throws IOException {
        return find(name);
    }

    /** All 64 bits, for a number that is only compared or sent back. */
    long id(String name) throws IOException {
        return find(name) ? unsigned(name) : 0;
    }

    long number(String name) throws IOException {
        long number = id(name);
        return number < 0 ? Long.MAX_VALUE : number;
    }

    int count(String name, int otherwise) throws IOException {
        if (!find(name)) {
            return otherwise;
        }
        long number = unsigned(name);
        return number < 0 ? Integer.MAX_VALUE : (int) Math.min(number, Integer.MAX_VALUE);
    }

    Duration duration(String name) throws IOException {
        return Duration.ofMillis(Math.min(number(name), Durations.FOREVER.toMillis()));
    }

    boolean flag(String name) throws IOException {
        if (!find(name)) {
            return false;
        }
        expect(ValueType.BOOLEAN, name);
        return in.unpackBoolean();
    }

    String text(String name) throws IOException {
        return find(name) ? nextText(name) : "";
    }

    byte[] bytes(String name) throws IOException {
        return find(name) ? in.readPayload(rawLength(name)) : EMPTY;
    }

    List<String> texts(String name) throws IOException {
        List<String> texts = new ArrayList<>();
        if (find(name)) {
            expect(ValueType.ARRAY, name);
            for (int left = in.unpackArrayHeader(); left > 0; left--) {
                texts.add(nextText(name));
            }
        }
        return texts;
    }

    Map<String, String> headers(String name) throws IOException {
        if (!find(name)) {
            return Map.of();
        }
        expect(ValueType.MAP, name);
        Map<String, String> headers = new LinkedHashMap<>();
        for (int left = in.unpackMapHeader(); left > 0; left--) {
            headers.put(nextText(name), nextText(name));
        }
        return Collections.unmodifiableMap(headers);
    }

    private boolean find(String name) throws IOException {
        for (int i = 0; i < fields; i++) {
            if (valueStarts[i] - nameStarts[i] == name.length() && isNamed(nameStarts[i], name)) {
                seek(valueStarts[i]);
                return !in.tryUnpackNil();
            }
        }
        return false;
    }

    private boolean isNamed(int start, String name) {
        for (int i = 0; i < name.length(); i++) {
            if (buffer[start + i] != name.charAt(i)) {
                return false;
            }
        }
        return true;
    }

    private long unsigned(String name) throws IOException {
        MessageFormat format = in.getNextFormat();
        if (format == MessageFormat.UINT64) {
            return in.unpackBigInteger().longValue();
        }
        long number = -1;
        if (format.getValueType() == ValueType.INTEGER) {
            number = in.unpackLong();
        } else if (format.getValueType() == ValueType.FLOAT) {
            double real = in.unpackDouble();
            number = real == (long) real ? (long) real : -1;
        }
        if (number < 0) {
            throw wrongType(name);
        }
        return number;
    }

    private String nextText(String name) throws IOException {
        if (in.tryUnpackNil()) {
            return "";
        }
        int length = rawLength(name);
        return new String(buffer, skipPayload(length), length, UTF_8);
    }

    private int rawLength(String name) throws IOException {
        if (!in.getNextFormat().getValueType().isRawType()) {
            throw wrongType(name);
        }
        return in.unpackRawStringHeader();
    }

    private void expect(ValueType type, String name) throws IOException {
        if (in.getNextFormat().getValueType() != type) {
            throw wrongType(name);
        }
    }

    /** The library's own skip has no bound on depth, and its count of values can overflow. */
    private void skipValue(int depth) throws IOException {
        ValueType type = in.getNextFormat().getValueType();
        if (type != ValueType.ARRAY && type != ValueType.MAP) {
            in.skipValue();
            return;
        }
        if (depth > MAX_DEPTH) {
            throw malformed("it has over " + MAX_DEPTH + " levels");
        }
        int values = type == ValueType.ARRAY ? atMost(in.unpackArrayHeader(), MAX_ITEMS)
                : 2 * atMost(in.unpackMapHeader(), MAX_ENTRIES);
        for (int i = 0; i < values; i++) {
            skipValue(depth + 1);
        }
    }

    /** Returns where the skipped bytes begin. */
    private int skipPayload(int length) throws IOException {
        int start = position();
        if (length > end - start) {
            throw malformed("a text is longer than the frame");
        }
        in.readPayloadAsReference(length);
        return start;
    }

    private void seek(int offset) throws IOException {
        origin = offset;
        input.reset(buffer, offset, end - offset);
        in.reset(input);
    }

    private int position() {
        return origin + (int) in.getTotalReadBytes();
    }

    private static int atMost(int size, int limit) throws ProtocolException {
        if (size > limit) {
            throw malformed("a map or an array claims " + size + " items");
        }
        return size;
    }

    private static ProtocolException wrongType(String name) {
        return malformed("its " + name + " has the wrong type");
    }

    static ProtocolException malformed(String why) {
        return new ProtocolException("the node sent a malformed frame: " + why);
    }
}
