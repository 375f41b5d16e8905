package dev.narrowmul.kotlin

import dev.narrowmul.FloatType
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.cancel
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.Assertions.assertArrayEquals
import org.junit.jupiter.api.Assertions.assertTrue
import org.junit.jupiter.api.AutoClose
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.Timeout
import org.junit.jupiter.api.assertThrows
import java.util.concurrent.atomic.AtomicInteger
import kotlin.coroutines.CoroutineContext

// The limit only turns a deadlock into a failure.
@Timeout(120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class CoroutineEngineTest {
    private val values = wholeNumbers(1024 * 512, seed = 1)
    private val x = wholeNumbers(2 * 512, seed = 2)
    private val product = expectedProduct(x, values, k = 512)

    @AutoClose
    private val weight = values.pack(n = 1024, k = 512, type = FloatType.BF16)

    @Test
    fun `the call and its helpers run on the dispatcher`() = runBlocking {
        val dispatched = AtomicInteger()
        val counting = object : CoroutineDispatcher() {
            override fun dispatch(context: CoroutineContext, block: Runnable) {
                dispatched.incrementAndGet()
                Dispatchers.Default.dispatch(context, block)
            }
        }
        CoroutineEngine(counting, threads = 2).use { assertArrayEquals(product, it.linear(x, weight)) }
        assertTrue(dispatched.get() >= 2) { "dispatched ${dispatched.get()} tasks" }
    }

    @Test
    fun `callers that fill the dispatcher do not deadlock`() = runBlocking {
        for (dispatcher in listOf(Dispatchers.Default.limitedParallelism(1), Dispatchers.Unconfined)) {
            CoroutineEngine(dispatcher, threads = 4).use { engine ->
                List(6) { async { engine.linear(x, weight) } }.awaitAll().forEach { assertArrayEquals(product, it) }
            }
        }
    }

    @Test
    fun `takes views and projections`() = runBlocking {
        val outputs = List(3) { FloatArray(2 * 1024) }
        val (first, second, third) = outputs.map { it.asMatrix(2, 1024) }
        CoroutineEngine().use { engine ->
            engine.linear(x.asMatrix(2, 512), weight, out = first)
            engine.linear(x.asMatrix(2, 512), weight.into(second), weight.into(third))
        }
        outputs.forEach { assertArrayEquals(product, it) }
    }

    @Test
    fun `a cancelled coroutine starts no product`() {
        val out = FloatArray(2 * 1024)
        assertThrows<CancellationException> {
            runBlocking {
                cancel()
                CoroutineEngine().use { it.linear(x, weight, out = out) }
            }
        }
        assertArrayEquals(FloatArray(out.size), out)
    }

    @Test
    fun `a closed engine refuses calls`() {
        val engine = CoroutineEngine().use { it }
        assertThrows<IllegalStateException> { runBlocking { engine.linear(x, weight) } }
    }
}
