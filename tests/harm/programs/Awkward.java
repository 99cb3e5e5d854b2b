import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/**
 * Calls malloc through zlib from two threads, beside the JVM's compilers and collector. It takes the
 * commands "pile" and "check" of awkward_main.c.
 */
public final class Awkward {
  private static void roundTrip() throws Exception {
    byte[] plain = "heap".repeat(500).getBytes();
    byte[] packed = new byte[plain.length];
    byte[] unpacked = new byte[plain.length];
    Deflater deflater = new Deflater();
    deflater.setInput(plain);
    deflater.finish();
    Inflater inflater = new Inflater();
    inflater.setInput(packed, 0, deflater.deflate(packed));
    inflater.inflate(unpacked);
    deflater.end();
    inflater.end();
    if (!Arrays.equals(plain, unpacked)) {
      throw new IllegalStateException("wrong: the result of zlib");
    }
  }

  private static void work(AtomicLong rounds) {
    try {
      for (; ; rounds.incrementAndGet()) {
        roundTrip();
        Thread.sleep(3);
      }
    } catch (Exception error) {
      error.printStackTrace();
      System.exit(2);
    }
  }

  private static void pile() throws Exception {
    Class<?> type = Class.forName("sun.misc.Unsafe");
    Field field = type.getDeclaredField("theUnsafe");
    field.setAccessible(true);
    Object unsafe = field.get(null);
    for (int i = 0; i < 3; i++) {
      Object block = type.getMethod("allocateMemory", long.class).invoke(unsafe, 9_000_000L);
      type.getMethod("freeMemory", long.class).invoke(unsafe, block);
    }
  }

  private static void check(AtomicLong[] workers) throws Exception {
    System.gc();
    for (AtomicLong rounds : workers) {
      for (long goal = rounds.get() + 2; rounds.get() < goal; ) {
        Thread.sleep(1);
      }
    }
  }

  public static void main(String[] arguments) throws Exception {
    AtomicLong[] workers = {new AtomicLong(), new AtomicLong()};
    for (AtomicLong rounds : workers) {
      new Thread(() -> work(rounds)).start();
    }
    check(workers);
    System.out.println("ready");
    BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
    int count = 0;
    for (String command; (command = commands.readLine()) != null; ) {
      if (command.equals("pile")) {
        pile();
      } else {
        check(workers);
      }
      System.out.println("done " + ++count + ".");
    }
    System.exit(0);
  }
}
