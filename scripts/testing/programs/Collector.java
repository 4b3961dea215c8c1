import java.util.Arrays;
import java.util.HashMap;

/** Grows and empties the heap, so that the collector commits and uncommits memory. */
public class Collector {
    public static void main(String[] arguments) {
        long sum = 0;
        for (int round = 0; round < 3; round++) {
            var arrays = new HashMap<Integer, int[]>();
            for (int key = 0; key < 60_000; key++) {
                var array = new int[key % 512];
                Arrays.fill(array, key + round);
                arrays.put(key, array);
            }
            for (var array : arrays.values()) sum += Arrays.hashCode(array);
            arrays.clear();
            System.gc();
        }
        System.out.println(sum);
    }
}
