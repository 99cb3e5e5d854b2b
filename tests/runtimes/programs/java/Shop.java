import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Scanner;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

// The handlers of a web server: library code in `render`, and a contended monitor in `audit`.
// For each line that it reads, it says what part of their CPU time `render` took since the last.
// The line "contend" makes `audit` slow, so that they queue for it however busy the host is.
public class Shop {
  static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
  static final Object LOCK = new Object();
  static final AtomicLong RENDERING = new AtomicLong();
  static final AtomicLong HANDLING = new AtomicLong();
  static volatile Object kept;
  static volatile int auditMillis = 1;

  static String render(int n) {
    return IntStream.range(0, n)
        .mapToObj(i -> String.format("item-%05d", i))
        .filter(s -> s.matches(".*[13579]"))
        .sorted(Comparator.reverseOrder())
        .collect(Collectors.joining(","));
  }

  static void send(String page) {
    for (int i = 0; i < 4; i++) {
      String[] items = page.toUpperCase().split(",");
      Arrays.sort(items);
      kept = items;
    }
    kept = ByteBuffer.allocateDirect(page.length());
  }

  static void audit() {
    synchronized (LOCK) {
      try {
        Thread.sleep(auditMillis);
      } catch (InterruptedException e) {
        throw new IllegalStateException(e);
      }
    }
  }

  static void serve() {
    long start = CLOCK.getCurrentThreadCpuTime();
    while (true) {
      String page = render(1000);
      RENDERING.addAndGet(CLOCK.getCurrentThreadCpuTime() - start);
      send(page);
      audit();
      long end = CLOCK.getCurrentThreadCpuTime();
      HANDLING.addAndGet(end - start);
      start = end;
    }
  }

  public static void main(String[] arguments) {
    Scanner input = new Scanner(System.in);
    System.out.println("ready");
    input.nextLine();
    for (int i = 0; i < 4; i++) new Thread(Shop::serve, "request-handler-" + i).start();
    while (input.hasNextLine()) {
      String label = input.nextLine();
      if (label.equals("contend")) auditMillis = 300;
      System.out.println(label + 100.0 * RENDERING.getAndSet(0) / HANDLING.getAndSet(0));
    }
  }
}
