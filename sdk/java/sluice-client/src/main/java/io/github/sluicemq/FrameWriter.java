package io.github.sluicemq;

import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.msgpack.core.MessagePack;
import org.msgpack.core.MessagePacker;
import org.msgpack.core.buffer.MessageBuffer;
import org.msgpack.core.buffer.MessageBufferOutput;

/** Gathers frames for one write. It leaves out the fields that are at their default. */
final class FrameWriter {
    private static final int INITIAL_SIZE = 8 << 10;
    /** A buffer that one large message has grown beyond this is not kept. */
    private static final int KEPT_SIZE = 2 << 20;
    private static final byte[] BLANK_LENGTH = new byte[Integer.BYTES];
    /** No frame has more than 255 fields, so the last byte is all of the count. */
    private static final byte[] BLANK_MAP = {MessagePack.Code.MAP16, 0, 0};

    private byte[] bytes = new byte[INITIAL_SIZE];
    private int size;
    private final MessagePacker packer = MessagePack.newDefaultPacker(new Output());
    private long written;
    private int frameStart;
    /** Where the count of the map that is being written is. */
    private int countAt;

    /** The id comes early, since a node looks for it only at the start of a frame that is too large. */
    FrameWriter begin(String op, long id) {
        frameStart = position();
        pack(() -> packer.writePayload(BLANK_LENGTH));
        beginMap();
        return text("op", op).number("id", id);
    }

    void end() {
        pack(packer::flush);
        ByteBuffer.wrap(bytes).putInt(frameStart, size - frameStart - Integer.BYTES);
    }

    FrameWriter number(String name, long value) {
        return numberUnless(name, value, 0);
    }

    FrameWriter numberUnless(String name, long value, long byDefault) {
        return value == byDefault ? this : field(name, () -> packUnsigned(value));
    }

    FrameWriter flag(String name, boolean value) {
        return value ? field(name, () -> packer.packBoolean(true)) : this;
    }

    FrameWriter text(String name, String value) {
        return value.isEmpty() ? this : field(name, () -> packer.packString(value));
    }

    FrameWriter bytes(String name, byte[] value) {
        return value.length == 0 ? this : field(name, () -> packer.packBinaryHeader(value.length).writePayload(value));
    }

    FrameWriter headers(String name, Map<String, String> headers) {
        return headers.isEmpty() ? this : field(name, () -> {
            packer.packMapHeader(headers.size());
            for (Map.Entry<String, String> header : headers.entrySet()) {
                packer.packString(header.getKey()).packString(header.getValue());
            }
        });
    }

    FrameWriter texts(String name, List<String> texts) {
        return array(name, texts, text -> pack(() -> packer.packString(text)));
    }

    FrameWriter numbers(String name, List<Long> numbers) {
        return array(name, numbers, number -> pack(() -> packUnsigned(number)));
    }

    /** An array with a map for each item, whose fields the callback writes to this writer. */
    <T> FrameWriter maps(String name, Collection<T> items, Consumer<T> fields) {
        int outer = countAt;
        array(name, items, item -> {
            beginMap();
            fields.accept(item);
        });
        countAt = outer;
        return this;
    }

    /** Writes the frames, and starts afresh. */
    void drainTo(OutputStream out) throws IOException {
        out.write(bytes, 0, size);
        written += size;
        size = 0;
        if (bytes.length > KEPT_SIZE) {
            bytes = new byte[INITIAL_SIZE];
        }
    }

    private <T> FrameWriter array(String name, Collection<T> items, Consumer<T> item) {
        if (!items.isEmpty()) {
            field(name, () -> packer.packArrayHeader(items.size()));
            items.forEach(item);
        }
        return this;
    }

    private void beginMap() {
        pack(() -> packer.writePayload(BLANK_MAP));
        countAt = position() - 1;
    }

    private FrameWriter field(String name, Packing value) {
        bytes[countAt]++;
        try {
            packer.packString(name);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        pack(value);
        return this;
    }

    private void packUnsigned(long value) throws IOException {
        if (value >= 0) {
            packer.packLong(value);
        } else {
            packer.packBigInteger(new BigInteger(Long.toUnsignedString(value)));
        }
    }

    private int position() {
        return (int) (packer.getTotalWrittenBytes() - written);
    }

    private static void pack(Packing packing) {
        try {
            packing.run();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The packer declares an exception that writing to memory never throws. */
    private interface Packing {
        void run() throws IOException;
    }

    /** Has the packer write straight into the array, where lengths and counts can be filled in afterwards. */
    private final class Output implements MessageBufferOutput {
        @Override
        public MessageBuffer next(int minimumSize) {
            reserve(minimumSize);
            return MessageBuffer.wrap(bytes, size, bytes.length - size);
        }

        @Override
        public void writeBuffer(int length) {
            size += length;
        }

        @Override
        public void write(byte[] source, int offset, int length) {
            reserve(length);
            System.arraycopy(source, offset, bytes, size, length);
            size += length;
        }

        @Override
        public void add(byte[] source, int offset, int length) {
            write(source, offset, length);
        }

        @Override
        public void flush() {
        }

        @Override
        public void close() {
        }

        private void reserve(int more) {
            if (more > bytes.length - size) {
                bytes = Arrays.copyOf(bytes, Math.max(Math.addExact(size, more), 2 * bytes.length));
            }
        }
    }
}
