package io.github.sluicemq;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicBoolean;

/** Cuts a stream into frames. Its buffer grows with the bytes that arrive, never with the length that they claim. */
final class FrameReader {
    static final int SMALL_FRAME = 64 << 10;
    /** Far above any message that a node would accept. */
    static final int MAX_FRAME = 1 << 30;
    /** How much of a port's first answer it takes to tell which protocol it speaks. */
    private static final int OPENING_SIZE = 16;

    private final InputStream in;
    private final Frame frame = new Frame();
    private final byte[] small = new byte[SMALL_FRAME];
    private ByteBuffer buffer = ByteBuffer.wrap(small).limit(0);
    private String opening = "";
    private final AtomicBoolean heard = new AtomicBoolean();

    FrameReader(InputStream in) {
        this.in = in;
    }

    /** Waits for the next frame, which is valid until the next call. */
    Frame next(int maxSize) throws IOException {
        if (buffer.array() != small && !buffer.hasRemaining()) {
            buffer = ByteBuffer.wrap(small).limit(0);
            frame.clear();
        }
        fill(Integer.BYTES);
        int size = buffer.getInt();
        if (size < 0 || size > maxSize) {
            throw Frame.malformed("it claims " + Integer.toUnsignedString(size) + " bytes");
        }
        fill(size);
        frame.load(buffer.array(), buffer.position(), size);
        buffer.position(buffer.position() + size);
        return frame;
    }

    /** Whether {@link #next} would not wait. */
    boolean hasBuffered() {
        return buffer.remaining() >= Integer.BYTES
                && buffer.getInt(buffer.position()) <= buffer.remaining() - Integer.BYTES;
    }

    /** The first bytes that arrived, one to a character. */
    String opening() {
        return opening;
    }

    /** Set by every byte that arrives, for another thread to clear. */
    AtomicBoolean heard() {
        return heard;
    }

    private void fill(int needed) throws IOException {
        if (buffer.remaining() >= needed) {
            return;
        }
        buffer.compact();
        while (buffer.position() < needed) {
            if (!buffer.hasRemaining()) {
                buffer = ByteBuffer.allocate(Math.min(needed, 2 * buffer.capacity())).put(buffer.flip());
            }
            int count = in.read(buffer.array(), buffer.position(), buffer.remaining());
            if (count < 0) {
                throw new EOFException("the node hung up");
            }
            heard.set(true);
            if (opening.length() < OPENING_SIZE) {
                opening += new String(buffer.array(), buffer.position(), Math.min(count, OPENING_SIZE), ISO_8859_1);
            }
            buffer.position(buffer.position() + count);
        }
        buffer.flip();
    }
}
