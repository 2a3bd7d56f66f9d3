package io.github.sluicemq.spring.messaging;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.springframework.asm.ClassReader;
import org.springframework.asm.ClassVisitor;
import org.springframework.asm.MethodVisitor;
import org.springframework.asm.Opcodes;
import org.springframework.asm.SpringAsmInfo;
import org.springframework.asm.Type;
import org.springframework.util.ClassUtils;

/** Tells what a {@code @Bean} method makes without calling it, as a lazy bean may be costly or unable to start. */
final class FactoryMethods {
    private FactoryMethods() {
    }

    /** The classes of its declared type that the method constructs, or gets from other methods. */
    static List<Class<?>> productsOf(Method factory) {
        Class<?> owner = factory.getDeclaringClass();
        Set<String> names = new HashSet<>();
        try (InputStream code = owner.getResourceAsStream(ClassUtils.getClassFileName(owner))) {
            new ClassReader(code).accept(new ClassVisitor(SpringAsmInfo.ASM_VERSION) {
                @Override
                public MethodVisitor visitMethod(int access, String name, String descriptor, String signature,
                        String[] exceptions) {
                    return name.equals(factory.getName()) && descriptor.equals(Type.getMethodDescriptor(factory))
                            ? collectorOf(names) : null;
                }
            }, ClassReader.SKIP_DEBUG | ClassReader.SKIP_FRAMES);
        } catch (IOException e) {
            return List.of(); // a generated class has no file
        }
        ClassLoader loader = owner.getClassLoader();
        return names.stream().filter(name -> ClassUtils.isPresent(name, loader))
                .<Class<?>>map(name -> ClassUtils.resolveClassName(name, loader))
                .filter(type -> type != factory.getReturnType() && factory.getReturnType().isAssignableFrom(type))
                .toList();
    }

    private static MethodVisitor collectorOf(Set<String> names) {
        return new MethodVisitor(SpringAsmInfo.ASM_VERSION) {
            @Override
            public void visitTypeInsn(int opcode, String type) {
                if (opcode == Opcodes.NEW) {
                    names.add(Type.getObjectType(type).getClassName());
                }
            }

            @Override
            public void visitMethodInsn(int opcode, String owner, String name, String descriptor, boolean ofInterface) {
                names.add(Type.getReturnType(descriptor).getClassName());
            }
        };
    }
}
